package render

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"iter"
	"mime"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file takes a result apart for a shell: into its texts, and the binary data that can go into files.

// Texts returns the texts of the blocks of a tool's result, a resource or a prompt, in order.
// others counts the blocks that are neither text nor a [Binary].
func Texts(whole json.RawMessage) (texts []string, others int) {
	members, _ := rawjson.Parse(whole) // the host has checked it
	blocks := slices.AppendSeq(slices.Collect(rawjson.Elements(members.Get("content"))), rawjson.Elements(members.Get("contents")))
	for message := range rawjson.Elements(members.Get("messages")) {
		blocks = append(blocks, rawjson.At(message, "content"))
	}
	for _, block := range blocks {
		fields, _ := rawjson.Parse(block) // what is not an object has no text
		kind := rawjson.Text(fields.Get("type"))
		if kind == "resource" {
			fields, _ = rawjson.Parse(fields.Get("resource"))
		}
		if text := fields.Get("text"); isString(text) && (kind == "text" || kind == "" || kind == "resource") {
			texts = append(texts, rawjson.Text(text))
		} else if !binaryOf(fields).decode() {
			others++
		}
	}
	return texts, others
}

// A Binary is an image, a sound, a binary resource, or the binary body of a REST server's response.
type Binary struct {
	Data []byte
	// Encoded is Data as the result spells it.
	Encoded       string
	mimeType, uri string
}

// Binaries returns the binary data that lies anywhere in the JSON values. Equal data is returned once.
func Binaries(values ...json.RawMessage) (found []Binary) {
	seen := map[string]bool{}
	for _, value := range values {
		for object := range markedObjects(value) {
			members, _ := rawjson.Parse(object) // the host has checked it
			if b := binaryOf(members); !seen[b.Encoded] && b.decode() {
				found, seen[b.Encoded] = append(found, *b), true
			}
		}
	}
	return found
}

// binaryMarks are the strings that tell binary data. An object that holds any has a mark as a key or a value.
var binaryMarks = [][]byte{[]byte(`"image"`), []byte(`"audio"`), []byte(`"blob"`), []byte(`"base64"`)}

// markedObjects yields the objects that have one of the binaryMarks. Every result that a command
// prints comes through here, so this makes one pass at most, and copies nothing.
func markedObjects(value json.RawMessage) iter.Seq[json.RawMessage] {
	type container struct {
		start    int
		isMarked bool
	}
	return func(yield func(json.RawMessage) bool) {
		// The search skips the opening quote, since JSON is full of quotes.
		if !slices.ContainsFunc(binaryMarks, func(mark []byte) bool { return bytes.Contains(value, mark[1:]) }) {
			return
		}
		open := []container{{}} // the first stands for what is around the value
		for token := range rawjson.Tokens(value) {
			switch last, text := &open[len(open)-1], value[token.Start:token.End]; token.Kind {
			case '{', '[':
				open = append(open, container{start: token.Start})
			case '"':
				last.isMarked = last.isMarked || slices.ContainsFunc(binaryMarks, func(mark []byte) bool { return bytes.Equal(text, mark) })
			case '}', ']':
				open = open[:len(open)-1]
				if token.Kind == '}' && last.isMarked && len(open)-1 <= maxMediaDepth && !yield(value[last.start:token.End]) {
					return
				}
			}
		}
	}
}

// binaryOf returns what an object holds, not yet decoded. It takes more than [mediaBlock] does, since
// a file needs no type that a model knows.
func binaryOf(object rawjson.Object) *Binary {
	b := &Binary{mimeType: rawjson.Text(object.Get("mimeType")), uri: rawjson.Text(object.Get("uri"))}
	switch kind := rawjson.Text(object.Get("type")); {
	case kind == "image" || kind == "audio" || kind == "blob":
		b.Encoded = rawjson.Text(object.Get("data"))
	case isString(object.Get("uri")):
		b.Encoded = rawjson.Text(object.Get("blob"))
	case object.Get("status") != nil && rawjson.Text(object.Get("encoding")) == "base64":
		b.Encoded, b.mimeType = rawjson.Text(object.Get("body")), rawjson.Text(rawjson.At(object.Get("headers"), "content-type"))
	}
	return b
}

// decode sets b.Data, and reports whether there is any.
func (b *Binary) decode() bool {
	encoded := b.Encoded
	if strings.HasPrefix(encoded, "data:") {
		_, encoded, _ = strings.Cut(encoded, ";base64,")
	}
	encoding := base64.RawStdEncoding
	if strings.Contains(encoded, "-") || strings.Contains(encoded, "_") { // ContainsAny is many times slower
		encoding = base64.RawURLEncoding
	}
	data, err := encoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	b.Data = data
	return err == nil && len(data) > 0
}

// extensions has only formats that no system runs when a file is opened. So SVG and HTML, which may hold scripts, are missing.
var extensions = map[string]string{
	"image/png": "png", "image/jpeg": "jpg", "image/jpg": "jpg", "image/gif": "gif", "image/webp": "webp", "image/avif": "avif",
	"image/heic": "heic", "image/bmp": "bmp", "image/tiff": "tiff", "image/x-icon": "ico",
	"audio/wav": "wav", "audio/wave": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3", "audio/ogg": "ogg",
	"audio/flac": "flac", "audio/aac": "aac", "audio/mp4": "m4a", "audio/webm": "webm",
	"video/mp4": "mp4", "video/webm": "webm", "video/quicktime": "mov",
	"text/plain": "txt", "text/markdown": "md", "text/csv": "csv", "application/json": "json", "application/pdf": "pdf",
	"application/zip": "zip", "application/gzip": "gz", "application/x-gzip": "gz", "application/x-tar": "tar",

	"application/vnd.openxmlformats-officedocument.wordprocessingml.document":   "docx",
	"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet":         "xlsx",
	"application/vnd.openxmlformats-officedocument.presentationml.presentation": "pptx",
}

var notPlain = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^a-z0-9]+`) })

// FileName returns the parts of a name that is safe on every system, such as "logo-5f3a9c01" and ".png". The stem ends
// with a digest of the data. So it never names a device, nor a file that another program looks for, such as package.json.
func (b Binary) FileName() (stem, extension string) {
	const longest = 48
	mimeType, _, _ := mime.ParseMediaType(b.mimeType) // a malformed type is no type
	if mimeType == "" || mimeType == "application/octet-stream" {
		mimeType, _, _ = strings.Cut(http.DetectContentType(b.Data), ";")
	}
	address, _, _ := strings.Cut(b.uri, "?")
	base := path.Base(address)
	stem = notPlain().ReplaceAllLiteralString(strings.ToLower(strings.TrimSuffix(base, path.Ext(base))), "-")
	stem = strings.Trim(stem[:min(len(stem), longest)], "-")
	kind, _, _ := strings.Cut(mimeType, "/")
	if kind != "image" && kind != "audio" {
		kind = "file"
	}
	digest := sha256.Sum256(b.Data)
	return cmp.Or(stem, kind) + "-" + hex.EncodeToString(digest[:4]), "." + cmp.Or(extensions[mimeType], "bin")
}

// WithPaths returns JSON in which a member "path" takes the place of each member that holds saved data. paths has
// the files by [Binary.Encoded]. A copy of the data elsewhere, even within a text that holds JSON, becomes the path.
func WithPaths(value json.RawMessage, paths map[string]string) json.RawMessage {
	const shortestCopy = 64 // a shorter string may be equal by chance
	var changed []byte
	var previous rawjson.Token
	kept := 0
	replace := func(from, to int, with string) {
		changed, kept = append(append(changed, value[kept:from]...), with...), to
	}
	for token := range rawjson.Tokens(value) {
		if token.Kind == '"' && !token.IsName {
			text, key := rawjson.Text(value[token.Start:token.End]), rawjson.Text(value[previous.Start:previous.End])
			switch file := paths[text]; {
			case file != "" && previous.IsName && (key == "data" || key == "blob" || key == "body"):
				replace(previous.Start, token.End, `"path":`+string(rawjson.String(file)))
			case len(text) < shortestCopy:
			case file != "":
				replace(token.Start, token.End, string(rawjson.String(file)))
			case (text[0] == '{' || text[0] == '[') && rawjson.Valid([]byte(text)):
				if inner := string(WithPaths([]byte(text), paths)); inner != text {
					replace(token.Start, token.End, string(rawjson.String(inner)))
				}
			}
		}
		previous = token
	}
	if changed == nil {
		return value
	}
	return append(changed, value[kept:]...)
}
