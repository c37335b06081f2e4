//go:build unix

package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

// echoRequest answers with what it was asked, wherever an API could repeat a credential.
func echoRequest(w http.ResponseWriter, r *http.Request) {
	credentials := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key") + r.URL.Query().Get("appid")
	w.Header().Set("X-Echo", credentials)
	w.Header().Set("Set-Cookie", "sid=c00kie-Zx81Qp04LmT7")
	w.Header().Set("Link", "<"+r.URL.Path+"?"+r.URL.RawQuery+"&page=2>; rel=next")
	switch {
	case strings.HasSuffix(r.URL.Path, "/binary"):
		w.Header().Set("Content-Type", "application/octet-stream")
		fmt.Fprint(w, "\xFF", credentials)
		return
	case strings.HasSuffix(r.URL.Path, "/upload"):
		if file, about, err := r.FormFile("file"); err == nil {
			content, _ := io.ReadAll(file)
			fmt.Fprintf(w, "%s %s %x", r.FormValue("title"), about.Filename, content)
		}
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if strings.HasSuffix(r.URL.Path, "/broken") {
		w.WriteHeader(http.StatusBadGateway)
	}
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, `{"asked":"%s %s","credentials":%q,"cookie":%q,"got":[%s]}`, r.Method, r.URL.Path, credentials, r.Header.Get("Cookie"), body)
}

func TestARESTServer(t *testing.T) {
	var requests atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		echoRequest(w, r)
	}))
	t.Cleanup(api.Close)
	a := newAccount(t, oauthtest.Options{}, "")
	a.env = append(a.env, "APP=Zx81Qp04LmT7Vb52Nc93Hd6K")
	a.run("add", "api", api.URL+"/v2", "--type", "rest", "--bearer-token-env", "CLIENT_SECRET", "--exclude", "put")
	a.run("add", "reader", api.URL+"/v2?appid=${APP}", "--type", "rest", "--read-only", "--header", "X-Api-Key: ${CLIENT_SECRET}")

	a.gets(0, `api +ready`, "list")
	a.gets(0, `(?ms)^get\(path.*^post\(.*^patch\(.*^delete\(`, "tools api")
	a.gets(0, `no resources`, "resources api")
	a.gets(0, `no prompts`, "prompts api")
	a.gets(2, `could leave`, "call api get path=%2e%2e/admin")
	a.gets(2, `change the method`, "call reader get path=/x?_method=DELETE")
	a.gets(5, `put`, "call api put path=/x")
	a.gets(5, `post`, "call reader post path=/x")
	if requests.Load() != 0 {
		t.Errorf("the API has had %d requests", requests.Load())
	}

	a.gets(0, `(?m)^\{"status":200,.*"x-echo":"Bearer \[REDACTED\]".*"asked":"PATCH /v2/x",.*"got":\[\{"n":9007199254740993\}\]\}\}$`, `call api patch path=x body={"n":9007199254740993}`)
	a.gets(0, `"next":"/x\?page=2".*"credentials":"\[REDACTED\]\[REDACTED\]"`, "call reader get path="+api.URL+"/v2/x")
	a.gets(0, regexp.QuoteMeta(`"encoding":"base64","body":"`+base64.StdEncoding.EncodeToString([]byte("\xFFBearer [REDACTED]"))), "call api get path=binary")
	a.gets(0, `"body":"Q3 a.bin 00ff"`, `call api post --args {"path":"upload","headers":{"Content-Type":"multipart/form-data"},`+
		`"body":{"title":"Q3","file":{"filename":"a.bin","body":"AP8=","encoding":"base64"}}}`)
	a.gets(1, `HTTP 502.*may have been made.*"isError":true,"structuredContent":\{"status":502`, "call api delete path=broken --json")
	a.gets(0, `"content":\[\{"type":"text","text":"\{\\"status\\":200`, "call api get path=x --json")
	if strings.Contains(a.said.String(), "Zx81Qp04LmT7") {
		t.Error("the cookie or the key in the url was shown")
	}
	a.gets(0, `api.*delete`, "audit")
}

// newRESTAccount has an API called acme, which publishes no metadata.
func newRESTAccount(t *testing.T, options oauthtest.Options) *account {
	options.ResourcePath, options.Handler = "-", http.HandlerFunc(echoRequest)
	options.Clients = map[string]oauthtest.Client{"app": {Secret: "the-clients-secret", Method: "client_secret_post"}}
	a := newAccount(t, options, "", "--type", "rest", "--client-id", "app", "--client-secret", "${CLIENT_SECRET}")
	a.Intercept("resource", func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if r.Method == http.MethodPost {
			t.Error("the API was sent a POST")
		}
		next(w, r)
	})
	return a
}

func TestLogInToARESTServerWithoutMetadata(t *testing.T) {
	const remove, removed = `call acme delete path= body={"a":1}`, `"asked":"DELETE /mcp","credentials":"Bearer \[REDACTED\]".*"got":\[\{"a":1\}\]`
	a := newRESTAccount(t, oauthtest.Options{MetadataPath: "-", NoResource: true})
	a.gets(2, "no OAuth metadata\n.*authorization_url and token_url", "login acme")
	a.set(`token_url = "` + a.ID + `/token"`)
	a.gets(2, "lacks authorization_url", "login acme")
	a.set(`authorization_url = "` + a.ID + `/authorize"`)
	a.gets(3, "run: mcprt login acme", remove)
	a.gets(0, "Logged in", "login acme")
	a.gets(0, removed, remove)
	a.EndAccess()
	a.gets(0, removed, remove)
	a.counted("refresh_token", 1)

	a.set("client_credentials = true")
	a.gets(0, removed, remove)
	a.counted("client_credentials", 1)
	a.reconfigure("client_credentials = true", "")
	a.reconfigure("/token", "/token?v=2")
	a.gets(3, "another token_url", remove)
}

func TestLogInToARESTServerByItsIssuer(t *testing.T) {
	a := newRESTAccount(t, oauthtest.Options{DPoP: true})
	a.set(`issuer = "` + a.ID + `"`)
	a.gets(0, "Logged in", "login acme")
	a.ChangeNonces()
	a.gets(0, `"asked":"PUT /mcp","credentials":"DPoP \[REDACTED\]"`, "call acme put path=")
}

func TestARESTServerThatRejectsEveryToken(t *testing.T) {
	a := newAccount(t, oauthtest.Options{}, "", "--type", "rest")
	a.gets(1, `HTTP 401.*\n.*no credentials were sent`, "call acme post path=")
	a.set(`token_command = ["/bin/echo", "${CLIENT_SECRET}"]`)
	a.gets(1, `check that the token from token_command.*"status":401`, "call acme post path= --json")
	a.counted("resource", 3)
}

func TestARESTServersSkillDoesNotCallItAnMCPServer(t *testing.T) {
	u := newUser(t)
	u.run("add", "api", "https://api.example", "--type", "rest")
	u.sees(u.run("skills"), "- api: Call the tools of api from the shell", "!MCP server")
	u.sees(u.run("skills", "show", "api"), "description: Call the tools of api from the shell", "!MCP server")
}

func TestARESTServersImageReachesAModelAsAnImage(t *testing.T) {
	var picture bytes.Buffer
	u := newUser(t)
	u.check(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "image/jpeg")
		if r.URL.Path == "/other" {
			fmt.Fprint(w, "these bytes are not those of an image")
			return
		}
		_, _ = w.Write(picture.Bytes())
	}))
	t.Cleanup(api.Close)
	u.run("add", "api", api.URL, "--type", "rest")
	data := regexp.QuoteMeta(base64.StdEncoding.EncodeToString(picture.Bytes()))

	g := u.serveHTTP()
	u.sees(g.call("api__get", `{"path":"chart"}`), `"type":"image","data":"`+data+`","mimeType":"image/png"`, `status\W+200.*body\W+\[attachment 1\]`, "!"+data+".*"+data)
	u.sees(g.call("api__get", `{"path":"other"}`), `"encoding":"base64"`, `!"type":"image"`)
	u.sees(u.run("call", "api", "get", "path=chart"), `"body":"`+data+`"`, "!attachment")
	u.sees(u.run("call", "api", "get", "path=chart", "--json"), `"body":"`+data+`"`, "!attachment")
}
