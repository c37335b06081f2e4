package rest

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/wordlist"
)

// Decompress undoes a Content-Encoding that net/http has left. Compressed bytes could not be scrubbed.
func Decompress(resp *http.Response) (body io.Reader, err error) {
	switch coding := strings.ToLower(strings.Join(resp.Header.Values("Content-Encoding"), ", ")); {
	case wordlist.Has("identity none utf8", bare(coding)) || coding == "" || resp.ContentLength == 0:
		return resp.Body, nil
	case coding == "gzip" || coding == "x-gzip":
		body, err = gzip.NewReader(resp.Body)
	case coding == "deflate":
		body, err = zlib.NewReader(resp.Body)
	default:
		return nil, fault.New(fault.Protocol, "the response has a Content-Encoding that was not asked for").
			WithHint("mcprt reads gzip and deflate; tell the server's operator")
	}
	resp.Header.Del("Content-Encoding")
	resp.Header.Del("Content-Length")
	return body, err
}

// A Result is a response as a tool's result.
type Result struct {
	// Value is {status, headers, body}.
	Value json.RawMessage
	// Notes tell the caller what the value does not. A failure's first note is its message.
	Notes  []string
	Failed bool
	// Scrubbed is true if a secret was removed from a binary body. The rest has yet to be scrubbed.
	Scrubbed bool
}

// Result reads a response, whose body is data.
func (api API) Result(resp *http.Response, data []byte) Result {
	r := Result{Failed: resp.StatusCode >= http.StatusBadRequest}
	value := rawjson.Object{
		{Name: "status", Value: strconv.AppendInt(nil, int64(resp.StatusCode), 10)},
		{Name: "headers", Value: shownHeaders(resp.Header)},
	}
	body := decodeBody(data, resp.Header.Get("Content-Type"))
	if r.Failed {
		r.Notes = append(r.Notes, api.failure(resp, body))
	}
	if resp.StatusCode/100 == 3 && resp.Header.Get("Location") != "" {
		r.Notes = append(r.Notes, "(the redirect in headers.location was not followed: it leaves the server's url, or would change the method)")
	}
	if link, found := nextLink(resp.Header); found {
		if address, err := resp.Request.URL.Parse(link); err == nil && api.asPath(address) != "" {
			value = value.With("next", rawjson.String(api.asPath(address)))
		} else {
			r.Notes = append(r.Notes, "(there is a next page, but headers.link puts it outside the server's url; to reach it, widen that url)")
		}
	}
	if body == nil {
		clean := api.Redactor.Binary(data, r.Failed)
		r.Scrubbed = !bytes.Equal(clean, data)
		body = append(base64.StdEncoding.AppendEncode([]byte{'"'}, clean), '"')
		value = value.With("encoding", rawjson.String("base64"))
	}
	r.Value = value.With("body", body).JSON() // the body comes last, since a long result is cut for a model
	return r
}

// failure returns the message for a status from 400 up. body is nil if it is binary.
func (api API) failure(resp *http.Response, body json.RawMessage) string {
	message := strings.TrimSpace("HTTP " + strconv.Itoa(resp.StatusCode) + " " + http.StatusText(resp.StatusCode))
	if !isAbsent(body) { // it is scrubbed before it is cut, since part of a secret would no longer match
		message += ": " + fault.Excerpt(strings.TrimSpace(scalarText(api.Redactor.JSON(body))), 500)
	}
	if own := strings.TrimSuffix(api.URL.Path, "/"); resp.StatusCode == http.StatusNotFound && own != "" && strings.HasPrefix(resp.Request.URL.Path, own+own+"/") {
		message += "\n(path is added to the server's url, so it should not start with " + api.Redactor.Text(own) + ")"
	}
	if resp.StatusCode >= http.StatusInternalServerError && resp.Request.Method != http.MethodGet {
		message += "\n(the change may have been made all the same; check at the server before you repeat the call)"
	}
	return message
}

// shownHeaders returns the headers by their names in lower case. Those that hand out a credential are left out.
func shownHeaders(header http.Header) json.RawMessage {
	var shown rawjson.Object
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if !wordlist.Has("setcookie setcookie2 cookie authorization proxyauthorization connection keepalive", bare(name)) {
			shown = append(shown, rawjson.Member{Name: strings.ToLower(name), Value: rawjson.String(strings.Join(header[name], ", "))})
		}
	}
	return shown.JSON()
}

// decodeBody returns a body as JSON, or nil if it is binary.
func decodeBody(data []byte, contentType string) json.RawMessage {
	const maxDepth = 900 // the result must fit in a message, which may nest 1,000 deep
	if len(data) == 0 {
		return json.RawMessage("null")
	}
	mediaType, params := parseType(contentType)
	if isBinaryType(mediaType) {
		return nil
	}
	text, ok := decodeText(data, params["charset"])
	switch {
	case !ok:
		return nil
	case (isJSONType(mediaType) && rawjson.Valid(text) || mediaType == "" && isJSONDocument(text)) && rawjson.Depth(text) <= maxDepth:
		return rawjson.Compact(text)
	case mediaType == formType && bytes.Count(text, []byte("&")) < 10_000 && utf8.ValidString(unescape(string(text))):
		return fieldsAsJSON(parseFields(strings.TrimSpace(string(text))))
	}
	return rawjson.String(string(text))
}

// isBinaryType reports whether a type is binary even if the bytes happen to be text, so that a caller can rely on the encoding.
func isBinaryType(mediaType string) bool {
	kind, subtype, _ := strings.Cut(mediaType, "/")
	return wordlist.Has("image audio video font", kind) && !strings.HasSuffix(subtype, "+xml") ||
		wordlist.Has("octet-stream pdf zip gzip x-tar protobuf x-protobuf cbor msgpack wasm", subtype)
}

// nextLink returns the target of the link whose relation is next (RFC 8288). A target or
// a quoted parameter may hold commas and semicolons.
func nextLink(header http.Header) (target string, found bool) {
	rest := strings.Join(header.Values("Link"), ",")
	for start := 0; start < len(rest); {
		end := start
		for end < len(rest) && !strings.ContainsRune("<;,", rune(rest[end])) {
			if rest[end] == '"' {
				end = rawjson.StringEnd(rest, end)
			} else {
				end++
			}
		}
		name, value, _ := strings.Cut(strings.ToLower(rest[start:end]), "=")
		if strings.TrimSpace(name) == "rel" && slices.Contains(strings.Fields(strings.ReplaceAll(value, `"`, " ")), "next") {
			return strings.TrimSpace(target), true
		}
		start = end + 1
		if end < len(rest) && rest[end] == '<' {
			target, _, _ = strings.Cut(rest[start:], ">")
			start += len(target) + 1
		}
	}
	return "", false
}
