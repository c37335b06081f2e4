package rest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file encodes the body of a request.

const (
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
	binaryType    = "application/octet-stream"
)

// A content is a body, or a file in a form.
type content struct {
	contentType string
	data        []byte
}

// parseType returns a Content-Type's media type in lower case, and its parameters if they are well formed.
func parseType(contentType string) (mediaType string, params map[string]string) {
	_, params, _ = mime.ParseMediaType(contentType)
	mediaType, _, _ = strings.Cut(contentType, ";")
	mediaType, _, _ = strings.Cut(mediaType, ",") // a proxy may have repeated the header
	return strings.ToLower(strings.TrimSpace(mediaType)), params
}

func isJSONType(mediaType string) bool {
	return strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json") || strings.HasPrefix(mediaType, "application/x-amz-json")
}

func isJSONDocument(data []byte) bool {
	start := bytes.TrimSpace(data)
	return len(start) > 0 && (start[0] == '{' || start[0] == '[') && rawjson.Valid(data)
}

// encodeBody encodes the body and the encoding among args. contentType is "" if the caller has chosen none.
func (api API) encodeBody(args rawjson.Object, contentType string) (content, error) {
	body, encoding := args.Get("body"), args.Get("encoding")
	mediaType, params := parseType(contentType)
	switch {
	case !isAbsent(encoding):
		data, err := decodeBase64(rawjson.Text(body))
		if err != nil || !isString(body) || rawjson.Text(encoding) != "base64" {
			return content{}, invalid(`for a binary body, give a base64 string and the encoding "base64"`, "body or encoding is not base64")
		}
		return content{cmp.Or(contentType, binaryType), data}, nil
	case isString(body):
		text := []byte(rawjson.Text(body))
		switch {
		case contentType == "" && isJSONDocument(text): // a command line gives JSON as a string, and so do some models
			return content{"application/json", text}, nil
		case isJSONType(mediaType) && !rawjson.Valid(text):
			text = body
		}
		data, err := encodeText(text, params["charset"])
		return content{cmp.Or(contentType, "text/plain; charset=utf-8"), data}, err
	case mediaType == formType:
		fields, err := api.flatten("body", body, false)
		return content{contentType, []byte(encodeFields(fields))}, err
	case mediaType == multipartType:
		fields, err := api.flatten("body", body, true)
		if err != nil {
			return content{}, err
		}
		return api.encodeMultipart(fields)
	case contentType == "" || strings.Contains(mediaType, "json") || body[0] != '{' && body[0] != '[':
		data, err := encodeText(rawjson.Compact(body), params["charset"])
		return content{cmp.Or(contentType, "application/json"), data}, err
	}
	return content{}, invalid("give it as a string, or change the Content-Type", "an object or a list cannot be sent as %q", fault.Excerpt(mediaType, 100))
}

// decodeBase64 takes either alphabet, with or without padding.
func decodeBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(text, "=\r\n")))
}

func (api API) encodeMultipart(fields []field) (content, error) {
	var data bytes.Buffer
	form := multipart.NewWriter(&data)
	for _, f := range fields {
		filename, fileType := rawjson.Text(f.file.Get("filename")), rawjson.Text(f.file.Get("type"))
		if strings.ContainsFunc(f.name+filename+fileType, isControl) {
			return content{}, invalid("remove it", "a name or a type in the form holds a control character")
		}
		if f.file == nil {
			_ = form.WriteField(f.name, f.value) // a buffer takes every write
			continue
		}
		if isAbsent(f.file.Get("body")) {
			return content{}, invalid("give a file as {filename, body, encoding?, type?}", "the file %q has no body", fault.Excerpt(filename, 100))
		}
		file, err := api.encodeBody(f.file, fileType)
		if err != nil {
			return content{}, err
		}
		part, _ := form.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {multipart.FileContentDisposition(f.name, filename)}, "Content-Type": {file.contentType},
		})
		_, _ = part.Write(file.data)
	}
	_ = form.Close()
	return content{form.FormDataContentType(), data.Bytes()}, nil
}

// checkOverrides refuses a body that names another method. Rails and Laravel would take such a post for a delete.
// It reads the encoded body, since a caller may have encoded it. Servers read a Content-Type loosely, so it does too.
func (c content) checkOverrides() (err error) {
	contentType := strings.ToLower(c.contentType)
	if strings.Contains(contentType, "json") {
		_ = rawjson.Scan(c.data, func(m rawjson.Member) bool { // only an object has names
			if m.Name == "_method" {
				err = checkOverride(m.Name)
			}
			return err == nil
		})
	}
	if mediaType, _ := parseType(contentType); mediaType == "" || strings.Contains(contentType, formType) {
		for pair := range strings.FieldsFuncSeq(string(c.data), func(r rune) bool { return r == '&' || r == ';' }) {
			err = cmp.Or(err, checkOverride(parseFields(pair)[0].name))
		}
	}
	if strings.HasPrefix(contentType, multipartType) {
		err = cmp.Or(err, c.checkParts())
	}
	return err
}

func (c content) checkParts() error {
	_, params := parseType(c.contentType)
	for form := multipart.NewReader(bytes.NewReader(c.data), params["boundary"]); ; {
		part, err := form.NextRawPart()
		if err == io.EOF { // a wrapped EOF means that the form is cut short
			return nil
		} else if err != nil {
			return invalid("give the form as an object, with the Content-Type "+multipartType, "the multipart body is malformed")
		}
		if err := checkOverride(part.FormName()); err != nil {
			return err
		}
	}
}
