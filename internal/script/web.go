package script

import (
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"embed"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"hash"
	"strconv"
	"strings"

	"github.com/nlnwa/whatwg-url/url"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file is the host's side of the web globals.

// libraries holds the JavaScript that the prelude evaluates only once a script uses it.
//
//go:embed library
var libraries embed.FS

func library(name []byte) []byte {
	code, _ := libraries.ReadFile("library/" + string(name) + ".js") // the prelude names only those that exist
	return code
}

// randomHex returns the given number of random bytes.
func (j *Job) randomHex(count []byte) []byte {
	const most = 1 << 16
	n, _ := strconv.Atoi(string(count)) // anything else gets no bytes
	data := make([]byte, max(0, min(n, most)))
	if j.Random != nil {
		j.Random(data)
	} else {
		_, _ = rand.Read(data) // it never fails
	}
	return hex.AppendEncode(nil, data)
}

// digestHex takes an algorithm's name, a space and base64. It returns nil for an unknown algorithm.
func digestHex(message []byte) []byte {
	name, encoded, _ := strings.Cut(string(message), " ")
	start := map[string]func() hash.Hash{"SHA-1": sha1.New, "SHA-256": sha256.New, "SHA-384": sha512.New384, "SHA-512": sha512.New}[name]
	data, err := base64.StdEncoding.DecodeString(encoded)
	if start == nil || err != nil {
		return nil
	}
	h := start()
	h.Write(data)
	return hex.AppendEncode(nil, h.Sum(nil))
}

// The parser cannot be interrupted. Its time grows with the square of a URL's user and host.
const maxURL, maxAuthority = 2 << 20, 4 << 10

// parseURL parses a URL, and may then set one of its parts. It returns an object of the parts,
// null for a URL that is not valid, or a string that says which limit the URL is over.
func parseURL(message []byte) []byte {
	var req struct {
		URL, Part, Value string
		Base             *string
	}
	if len(message) > maxURL {
		return rawjson.String("a URL may have at most 2 MiB")
	} else if json.Unmarshal(message, &req) != nil {
		return []byte("null")
	}
	setsAuthority := req.Part != "pathname" && req.Part != "search" && req.Part != "hash"
	if authorityLength(req.URL) > maxAuthority || req.Base != nil && authorityLength(*req.Base) > maxAuthority || setsAuthority && len(req.Value) > maxAuthority {
		return rawjson.String("a URL's user and host may have at most 4 KiB")
	}
	u, err := resolveURL(req.URL, req.Base)
	if err != nil {
		return []byte("null")
	}
	setters := map[string]func(string){
		"protocol": u.SetProtocol, "username": u.SetUsername, "password": u.SetPassword, "host": u.SetHost, "hostname": u.SetHostname,
		"port": u.SetPort, "pathname": u.SetPathname, "search": u.SetSearch, "hash": u.SetHash,
	}
	if set := setters[req.Part]; set != nil {
		set(req.Value)
	}
	parts, _ := rawjson.Marshal(map[string]string{ // strings always encode
		"href": u.Href(false), "protocol": u.Protocol(), "username": u.Username(), "password": u.Password(), "host": u.Host(),
		"hostname": u.Hostname(), "port": u.Port(), "pathname": u.Pathname(), "search": u.Search(), "hash": u.Hash(),
	})
	return parts
}

func resolveURL(text string, base *string) (*url.Url, error) {
	if base == nil {
		return url.Parse(text)
	}
	from, err := url.Parse(*base)
	if err != nil {
		return nil, err
	}
	return from.Parse(text)
}

// authorityLength returns at least the length of a URL's scheme, user and host.
func authorityLength(text string) int {
	if strings.HasPrefix(text, "data:") && !strings.ContainsAny(text[:min(len(text), len("data:/"))], "/\t\r\n") {
		return 0
	}
	if end := strings.IndexAny(text, "?#"); end >= 0 {
		text = text[:end]
	}
	length, parts := 0, 0
	for part := range strings.SplitSeq(text, "/") {
		if strings.TrimFunc(part, func(r rune) bool { return r <= ' ' || r == '\\' }) != "" && parts < 2 {
			length, parts = length+len(part), parts+1
		}
	}
	return length
}
