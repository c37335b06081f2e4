package rest

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/secret"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const key, origin = "k3y-Zx81Qp04LmT7", "https://api.example"

func testAPI() API {
	address, _ := url.Parse(origin + "/v2?sig=" + key + "&v=1")
	return API{URL: address, Header: http.Header{"X-Tenant": {"a"}, "Accept": {"b"}}, MaxSize: 4096, Redactor: secret.NewRedactor([]string{key})}
}

func withPath(path string) []byte { return []byte(`{"path":` + string(rawjson.String(path)) + `}`) }

func leavingPaths() []string {
	return []string{
		"..", "../x", "/a/../../x", "./..", "%2e%2E/x", ".%2e/x", "%252e%252e/x", "%25%32%65%25%32%65/x", "..%2fx", "..%5cx", "a%2f..%2f..%2fx", "%zz/%2e%2e/%2e%2e",
		`..\x`, `\x`, "..;/x", "..%3bx/y", ".. /x", "..%00/x", ".%09./x", "%c0%ae%c0%ae/x", "%u002e%u002e/x", "．．/x", "..%3fx", "x\r\nHost: y", "x#y",
		"//other.example/v2", " //other.example", "///x", "https://other.example/v2", "HTTP://api.example/v2", "https:other.example", "file:///x",
		origin, origin + "/v2x", origin + "/v2;x/y", origin + "/v2%2f../x", origin + "/v2/../x", origin + ":444/v2", origin + "@other.example/v2",
		"https://user@api.example/v2", origin + ".other.example/v2",
	}
}

func TestAPathCannotLeaveTheURL(t *testing.T) {
	for _, given := range leavingPaths() {
		if req, err := testAPI().Request("get", withPath(given)); !errors.Is(err, fault.InvalidArguments) {
			t.Errorf("%q gave %v, %v", given, req, err)
		}
	}
}

func FuzzPath(f *testing.F) {
	for _, given := range append(leavingPaths(), "/a/b?c=d") {
		f.Add(given)
	}
	f.Fuzz(func(t *testing.T, given string) {
		req, err := testAPI().Request("get", withPath(given))
		if err != nil {
			return
		}
		sent, err := url.Parse(req.URL.String())
		if err != nil || sent.Host != "api.example" || !strings.HasPrefix(path.Clean(unescape(sent.Path))+"/", "/v2/") || len(sent.Query()["sig"]) != 1 {
			t.Errorf("%q goes to %s, %v", given, req.URL, err)
		}
	})
}

func TestAddresses(t *testing.T) {
	for arguments, want := range map[string]string{
		`""`: "/v2?", `"/"`: "/v2/?", `"a b/é/50%"`: "/v2/a%20b/%C3%A9/50%25?", `"/p/a%2Fb/x...y/.well"`: "/v2/p/a%2Fb/x...y/.well?",
		`"items:search"`: "/v2/items:search?", `"@other.example"`: "/v2/@other.example?", `"/u/https://a.example"`: "/v2/u/https://a.example?",
		`"https://API.example:443/v2/a?sig=[REDACTED]&v=1&c=a%2B+b"`:       "/v2/a?&c=a%2B+b",
		`"a?x=1;_method=PUT&page=1","query":{"page":2,"method":"card"}`:    "/v2/a?&x=1%3B_method=PUT&page=2&method=card",
		`"a","query":{"id":[9007199254740993,1.10],"no":null,"q":"a&b c"}`: "/v2/a?&id=9007199254740993&id=1.10&q=a%26b%20c",
		`"a","query":{"f":{"on":true},"token":"t","l":[{"k":1}]}`:          "/v2/a?&f%5Bon%5D=true&token=t&l%5B0%5D%5Bk%5D=1",
	} {
		want = origin + strings.Replace(want, "?", "?sig="+key+"&v=1", 1)
		if req, err := testAPI().Request("get", []byte(`{"path":`+arguments+`}`)); err != nil || req.URL.String() != want {
			t.Errorf("%s gave %v, %v; want %s", arguments, req, err, want)
		}
	}
}

func TestWhatACallerCannotSet(t *testing.T) {
	const form = `,"headers":{"Content-Type":"application/x-www-form-urlencoded"}`
	refused := []string{
		`"path":"b"`, `"method":"PUT"`, `"headers":{"A":"b\r\nCookie: c"}`, `"headers":{"A b":"c"}`, `"query":"a=b"`, `"query":{"method":"delete"}`,
		`"body":{"_method":"DELETE"}`, `"body":"a=1&%5Fmethod=DELETE"` + form, `"body":"X21ldGhvZD1QVVQ=","encoding":"base64"` + form,
		`"body":{"_method":"PUT"},"headers":{"content-type":"multipart/form-data"}`, `"body":"?","encoding":"base64"`,
		`"body":{},"headers":{"Content-Type":"text/csv"}`, `"body":"漢","headers":{"Content-Type":"text/plain; charset=latin1"}`,
	}
	for name := range strings.FieldsSeq(`authorization Proxy-Authorization COOKIE Host X-Forwarded-Host Forwarded X-Original-URL X-Api-Key X_Auth_Token
		X-HTTP-Method-Override X_HTTP_Method x-method-override Content-Length Transfer-Encoding Accept-Encoding Connection DPoP x_tenant`) {
		refused = append(refused, `"headers":{"`+name+`":"a"}`)
	}
	for name := range strings.FieldsSeq(`sig SIG sig[] v access_token apiKey _method _METHOD .method _method[] $httpMethod X-HTTP-Method-Override`) {
		refused = append(refused, `"query":{"`+name+`":"a"}`)
	}
	for _, more := range append(refused, `"query":{"sig":"`+key+`"}`) {
		if _, err := testAPI().Request("post", []byte(`{"path":"a",`+more+`}`)); !errors.Is(err, fault.InvalidArguments) {
			t.Errorf("%s gave %v", more, err)
		}
	}
	allowed := `{"path":"a","headers":{"Accept":"c","Idempotency-Key":"d","If-Match":"e","X-Page-Token":"f","Range":"0-9","X-Count":1}}`
	if req, err := testAPI().Request("get", []byte(allowed)); err != nil || len(req.Header) != 6 {
		t.Errorf("ordinary headers gave %v, %v", req, err)
	}
	long := fmt.Sprintf(`{"path":"a","query":{%q:[%s1]}}`, strings.Repeat("a", 100), strings.Repeat("1,", 100))
	if _, err := testAPI().Request("get", []byte(long)); !errors.Is(err, fault.Limit) {
		t.Errorf("a query that grows too long gave %v", err)
	}
}

func TestRequestBodies(t *testing.T) {
	for _, test := range []struct{ body, given, wantType, want string }{
		{`{"n": 9007199254740993, "e": 1e999}`, "", "application/json", `{"n":9007199254740993,"e":1e999}`},
		{`"[1, 2]"`, "", "application/json", `[1, 2]`},
		{`"é"`, "", "text/plain; charset=utf-8", "é"},
		{`"é"`, "text/plain; charset=ISO-8859-1", "", "\xE9"},
		{`"a"`, "application/json", "", `"a"`},
		{`[{"op":"add"}]`, "application/json-patch+json", "", `[{"op":"add"}]`},
		{`{"a":"b c","m":{"k":1}}`, formType, "", "a=b%20c&m%5Bk%5D=1"},
		{`"AP8=","encoding":"base64"`, "", binaryType, "\x00\xFF"},
	} {
		req, err := testAPI().Request("put", fmt.Appendf(nil, `{"path":"a","headers":{"content-type":%q},"body":%s}`, test.given, test.body))
		if err != nil || string(req.Body) != test.want || req.Header.Get("Content-Type") != test.given+test.wantType {
			t.Errorf("%v gave %q, %v", test, req, err)
		}
	}
}

func respond(header http.Header, body string) Result {
	api := testAPI()
	return api.Result(&http.Response{StatusCode: http.StatusOK, Header: header, Request: &http.Request{URL: api.join("/a/b", nil)}}, []byte(body))
}

func TestResponseBodies(t *testing.T) {
	deep := strings.Repeat("[", 2000) + strings.Repeat("]", 2000)
	for _, test := range [][3]string{
		{"application/problem+json", "\uFEFF{\"n\": 9007199254740993}", `{"n":9007199254740993}`},
		{"application/json", "{", `"{"`}, {"application/json", "", "null"}, {"application/json", deep, `"` + deep + `"`},
		{"", "[1]", "[1]"}, {"text/plain", "[1]", `"[1]"`},
		{"text/csv; charset=windows-1252", "\x80", `"€"`}, {"text/plain; charset=Shift_JIS", "\x8A\xBF", `"漢"`}, {"text/plain", "\xFF\xFEa\x00", `"a"`},
		{formType, "a=1&b=x+y&a=2", `{"a":["1","2"],"b":"x y"}`},
		{"text/plain", "\xE9", `"6Q=="`}, {"application/pdf", "abc", `"YWJj"`}, {"image/png", "\x00" + key, `"AFtSRURBQ1RFRF0="`},
	} {
		if got := rawjson.At(respond(http.Header{"Content-Type": {test[0]}}, test[1]).Value, "body"); string(got) != test[2] {
			t.Errorf("%.80q gave %.80s", test, got)
		}
	}
}

func TestTheNextPage(t *testing.T) {
	for link, want := range map[string]string{
		`<` + origin + `/v2/a?p=1>; rel="prev", <` + origin + `/v2/a?ids=1,2&sig=` + key + `>; rel="next"`: "/a?ids=1,2",
		`<?p=2>; title="a, <b>; rel=next"; REL=prev, <c?p=3#x>;rel="last next"`:                            "/a/c?p=3",
		`<http://api.example/v2?p=2>; rel=next`:                                                            "?p=2",
		`</v2/a>; rel="next-archive"`:                                                                      "",
		`</v3/a>; rel=next`:                                                                                "outside",
		`<https://other.example/v2/a>; rel=next`:                                                           "outside",
	} {
		result := respond(http.Header{"Link": {link}}, "")
		got := rawjson.Text(rawjson.At(result.Value, "next"))
		if len(result.Notes) > 0 {
			got += "outside"
		}
		if _, err := testAPI().Request("get", withPath(got)); got != want || err != nil {
			t.Errorf("%s gave %q, %v", link, got, err)
		}
	}
}
