package rest

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// FuzzArguments checks that no query, header or body replaces the entry's own, or the method.
func FuzzArguments(f *testing.F) {
	f.Add(`{"path":"a?b=c","query":{"d":[1,{"e":null}],"si":"g"},"headers":{"X-Tenan":"b"},"body":{"_metho":"PUT"}}`)
	f.Add(`{"path":"a","headers":{"Content-Type":"multipart/form-data"},"body":{"f":{"filename":"a","body":"YQ==","encoding":"base64","type":"a/b"},"_metho":1}}`)
	f.Add(`{"path":"a","headers":{"Content-Type":"application/x-www-form-urlencoded; charset=latin1"},"body":"a=é&%5Fmetho=PUT"}`)
	f.Fuzz(func(t *testing.T, arguments string) {
		if !rawjson.Valid([]byte(arguments)) { // the gate has checked that
			return
		}
		req, err := testAPI().Request("post", []byte(arguments))
		if err != nil {
			if !errors.Is(err, fault.InvalidArguments) && !errors.Is(err, fault.Limit) {
				t.Errorf("%s gave %v", arguments, err)
			}
			return
		}
		for name, values := range req.Header {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(values, "")) || slices.Contains([]string{"X-Tenant", "Host", "Cookie"}, name) {
				t.Errorf("%s sends %s: %q", arguments, name, values)
			}
		}
		got, err := http.NewRequestWithContext(t.Context(), req.Method, req.URL.String(), strings.NewReader(string(req.Body)))
		if err != nil {
			t.Fatal(err)
		}
		got.Header = req.Header
		if got.FormValue("_method") != "" || !slices.Equal(got.URL.Query()["sig"], []string{key}) || len(req.Body) > testAPI().MaxSize {
			t.Errorf("%s goes to %s with %q", arguments, req.URL, req.Body)
		}
	})
}

// FuzzResponse checks that any response becomes valid JSON, and that its next page can be asked for.
func FuzzResponse(f *testing.F) {
	f.Add(`<a>; title="b, \"c", </v2/a?page=2&sig=x>; rel="last next"`, "application/json", []byte(`{"a": 1}`), false)
	f.Add(`<?a=%zz;b>;rel=next`, "application/x-www-form-urlencoded", []byte("a=1&a=%C3%A9"), true)
	f.Add(`<https://other.example>;rel=next`, "text/plain; charset=sjis", []byte("\x82\xa0"), true)
	f.Fuzz(func(t *testing.T, link, contentType string, body []byte, failed bool) {
		api := testAPI()
		resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Link": {link}, "Content-Type": {contentType}}, Request: &http.Request{URL: api.join("/a", nil)}}
		if failed {
			resp.StatusCode = http.StatusNotFound
		}
		value := api.Result(resp, body).Value
		if !json.Valid(value) || !utf8.Valid(value) {
			t.Fatalf("got %q", value)
		}
		if next := rawjson.Text(rawjson.At(value, "next")); next != "" {
			if _, err := api.Request("get", withPath(next)); err != nil {
				t.Errorf("%q gave the next page %q: %v", link, next, err)
			}
		}
	})
}
