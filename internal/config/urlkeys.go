package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/secret/credential"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

// This file finds the keys in a server's expanded url, and makes the addresses that lack them.

// A urlVariable is a variable that a part of the url came from.
type urlVariable struct{ name, value string }

// noteNamedKeys records the keys that a parameter's name or a known prefix marks, and what only looks like a key.
func (r *resolver) noteNamedKeys(u url.URL) {
	r.found = append(r.found, r.server.finder().Text(u.String())...)
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		switch name, value, _ := strings.Cut(pair, "="); {
		case credentialParameter().MatchString(unescapeQuery(name)):
			r.noteSecret(name, value)
			r.noteSecret(name, unescapeQuery(value))
		case credential.LooksRandom(value):
			r.found = append(r.found, credential.Match{Secret: value, Names: []string{name}, Guessed: true})
		}
	}
}

// noteUnnamedKeys records as keys the random-looking parts of the path and the query that the user keeps in variables.
func (r *resolver) noteUnnamedKeys(u url.URL) {
	note := func(parameter, text string) {
		for _, v := range r.inURL {
			// A REST server repeats its query in links, where even an id from a variable must not show.
			if (namesID(v.name) || namesID(parameter)) && (r.server.Type != TypeREST || parameter == "") {
				continue
			}
			var keys []string
			if value := network.Unescape(v.value); strings.Contains(network.Unescape(text), value) {
				keys = []string{v.value, value}
			} else if strings.Contains(value, network.Unescape(text)) && (parameter != "" || !strings.Contains(text, "/")) {
				keys = []string{text, network.Unescape(text)}
			}
			for _, key := range keys {
				if credential.LooksRandom(key) {
					r.found = append(r.found, credential.Match{Secret: key, Names: []string{v.name, parameter}})
				}
			}
		}
	}
	note("", u.EscapedPath()) // a key may hold a slash
	for segment := range strings.SplitSeq(u.EscapedPath(), "/") {
		note("", segment)
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		name, value, _ := strings.Cut(pair, "=")
		note(name, cmp.Or(value, name))
	}
}

// namesID reports whether a name is like TENANT_ID or projectId.
func namesID(name string) bool {
	return strings.HasSuffix("_"+strings.ToLower(name), "_id") || strings.HasSuffix(name, "Id")
}

// withoutURLKeys returns the address that may be stored and shown to an issuer. That address lacks
// the keys' parameters, and its path ends before any key.
func withoutURLKeys(address string, u url.URL, keys []string) string {
	pairs := strings.Split(u.RawQuery, "&")
	kept := slices.DeleteFunc(slices.Clone(pairs), func(pair string) bool { return keyAt(pair, "=", keys) >= 0 })
	path := u.EscapedPath()
	if at := keyAt(path, "/", keys); at >= 0 {
		path = strings.Join(strings.SplitAfter(path, "/")[:at], "")
	}
	if len(kept) == len(pairs) && path == u.EscapedPath() {
		return address
	}
	u.Path, u.RawPath, u.RawQuery = network.Unescape(path), path, strings.Join(kept, "&")
	return u.String()
}

// blankKeys returns a text that is the same for the addresses that differ only in their keys.
func blankKeys(u url.URL, keys []string) string {
	const blank = "\x00"
	text := network.Unescape(u.RequestURI()) + "&"
	for _, key := range slices.SortedStableFunc(slices.Values(keys), func(a, b string) int { return len(b) - len(a) }) {
		if key = network.Unescape(key); !credential.IsPlain(key) {
			text = strings.ReplaceAll(text, key, blank)
			continue
		}
		for _, around := range []string{"//", "/?", "/&", "=&"} {
			text = strings.ReplaceAll(text, around[:1]+key+around[1:], around[:1]+blank+around[1:])
		}
	}
	return u.Scheme + "://" + u.Host + text
}

// keyAt splits a part of a URL, and returns the index of the first piece in which a key starts, or -1.
// A plain key may be within a piece by chance, so it counts only as a whole piece.
func keyAt(text, separator string, keys []string) int {
	pieces := strings.Split(text, separator)
	for i, piece := range pieces {
		piece, rest := network.Unescape(piece), network.Unescape(strings.Join(pieces[i:], separator))
		if slices.ContainsFunc(keys, func(key string) bool {
			key = network.Unescape(key)
			at := strings.Index(rest, key)
			return piece == key || !credential.IsPlain(key) && 0 <= at && at < len(piece)
		}) {
			return i
		}
	}
	return -1
}
