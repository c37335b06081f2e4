package rest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A Request is a call as HTTP. Its header lacks the entry's own.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	Body   []byte
}

func invalid(hint, format string, args ...any) error {
	return fault.New(fault.InvalidArguments, format, args...).WithHint("%s", hint)
}

// Request returns the request for a call. It checks the arguments itself, since a guest's are not validated on the way.
func (api API) Request(name string, arguments json.RawMessage) (*Request, error) {
	if !slices.ContainsFunc(tools(), func(t tool) bool { return t.name == name }) {
		return nil, fault.New(fault.NotFound, "a REST server has only the tools get, post, put, patch and delete")
	}
	args, err := readArguments(name, arguments)
	if err != nil {
		return nil, err
	}
	req := &Request{Method: strings.ToUpper(name)}
	req.URL, err = api.address(rawjson.Text(args.Get("path")), args.Get("query"))
	if err != nil {
		return nil, err
	}
	req.Header, err = api.header(args.Get("headers"))
	if err != nil {
		return nil, err
	}
	if isAbsent(args.Get("body")) {
		return req, nil
	}
	body, err := api.encodeBody(args, cmp.Or(req.Header.Get("Content-Type"), api.Header.Get("Content-Type")))
	if err != nil {
		return nil, err
	}
	if len(body.data) > api.MaxSize {
		return nil, api.tooLarge("body")
	}
	req.Body = body.data
	req.Header.Set("Content-Type", body.contentType)
	return req, body.checkOverrides()
}

// readArguments refuses a repeated argument, since the gate and the audit log may have read the other value.
func readArguments(tool string, arguments json.RawMessage) (rawjson.Object, error) {
	known := "path query headers body encoding"
	if tool == "get" {
		known = "path query headers"
	}
	hint := tool + " takes " + strings.ReplaceAll(known, " ", ", ") + "; the API's own parameters go inside those"
	args, _ := rawjson.Parse(arguments)
	seen := map[string]bool{}
	for _, m := range args {
		if seen[m.Name] || !slices.Contains(strings.Fields(known), m.Name) && !isAbsent(m.Value) {
			return nil, invalid(hint, "the argument %q is unknown or repeated", fault.Excerpt(m.Name, 100))
		}
		seen[m.Name] = true
	}
	if !isString(args.Get("path")) {
		return nil, invalid("give one such as /items/42", "path is missing, or is not a string")
	}
	return args, nil
}

func isString(value json.RawMessage) bool { return len(value) > 0 && value[0] == '"' }

// address returns where a call goes. A parameter in query replaces those of its name in the path.
func (api API) address(given string, query json.RawMessage) (*url.URL, error) {
	path, inPath, err := api.split(given)
	if err != nil {
		return nil, err
	}
	var added []field
	if !isAbsent(query) {
		added, err = api.flatten("query", query, false)
		if err != nil {
			return nil, err
		}
	}
	replaced := map[string]bool{}
	for _, f := range added {
		replaced[f.name] = true
	}
	fields := append(slices.DeleteFunc(parseFields(inPath), func(f field) bool { return replaced[f.name] }), added...)
	fields = slices.DeleteFunc(fields, api.repeatsOwn)
	for _, f := range fields {
		if err := api.checkParameter(f); err != nil {
			return nil, err
		}
	}
	return api.join(path, fields), nil
}

// repeatsOwn reports whether a field only repeats one of the API's url, as an address in a response does.
// A key is compared in its scrubbed form, so that a caller cannot test guesses at it.
func (api API) repeatsOwn(f field) bool {
	return slices.ContainsFunc(parseFields(api.URL.RawQuery), func(own field) bool {
		return own.name == f.name && f.value == string(api.Redactor.Binary([]byte(own.value), false))
	})
}

func (api API) header(given json.RawMessage) (http.Header, error) {
	header := http.Header{}
	if isAbsent(given) {
		return header, nil
	}
	fields, err := api.flatten("headers", given, false)
	if err != nil {
		return nil, err
	}
	for _, f := range fields {
		if !config.ValidHeaderName(f.name) || strings.ContainsFunc(strings.ReplaceAll(f.value, "\t", " "), isControl) {
			return nil, invalid("give a name of letters, digits and hyphens, and one line of text", "the header %q is not valid", fault.Excerpt(f.name, 100))
		}
		if err := api.checkHeader(f.name); err != nil {
			return nil, err
		}
		header.Add(f.name, strings.TrimSpace(f.value))
	}
	return header, nil
}
