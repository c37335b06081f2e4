package auth_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

// roles are what the test binary does when its first argument names one.
var roles = map[string]func(args []string) error{"write": writeForever, "token": printToken, "print": printAsTold}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		if err := roles[os.Args[1]](os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0") // for the roles
	goleak.VerifyTestMain(m)
}

// start runs a role, and returns its input and output.
func start(t *testing.T, args ...string) (*exec.Cmd, io.WriteCloser, io.Reader) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Stderr = os.Stderr
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	check(t, cmd.Start())
	return cmd, stdin, stdout
}

var me auth.Account

// A world is an issuer, a home, and one process's provider.
type world struct {
	*oauthtest.Issuer
	t      *testing.T
	dir    string
	server auth.Server
	oauth  *auth.OAuth
}

func newWorld(t *testing.T, options oauthtest.Options) *world {
	w := &world{Issuer: oauthtest.Start(t, options), t: t, dir: filepath.Join(t.TempDir(), "home")}
	w.server, w.oauth = auth.Server{Name: "acme", URL: w.Resource}, w.another()
	return w
}

func loggedIn(t *testing.T, options oauthtest.Options) *world {
	t.Helper()
	w := newWorld(t, options)
	w.mustLogin()
	return w
}

// another returns a provider that shares only the file, as another process's would.
func (w *world) another() *auth.OAuth { return &auth.OAuth{Store: auth.NewFileStore(w.dir)} }

type page struct {
	status int
	header http.Header
	text   string
}

func get(address string) (page, error) {
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Get(address)
	if err != nil {
		return page{}, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return page{resp.StatusCode, resp.Header, string(text)}, err
}

// approve returns the address that the issuer redirects to.
func approve(address string) (string, error) {
	p, err := get(address)
	if err == nil && p.status != http.StatusFound {
		err = errGaveUp
	}
	return p.header.Get("Location"), err
}

var errGaveUp = errors.New("the user gave up")

// A visit is what the user's browser saw.
type visit struct {
	asked url.Values
	page  page
}

// login plays the user. tamper, if given, changes the issuer's answer on its way.
func (w *world) login(tamper func(url.Values)) (auth.Status, visit, error) {
	var seen visit
	var visiting sync.Mutex
	status, err := w.oauth.Login(w.t.Context(), w.server, me, &auth.LoginOptions{Visit: func(_ context.Context, address string) error {
		visiting.Lock()
		defer visiting.Unlock()
		u, _ := url.Parse(address)
		seen.asked = u.Query()
		back, err := approve(address)
		if err != nil {
			return err
		}
		if u, _ = url.Parse(back); tamper != nil {
			query := u.Query()
			tamper(query)
			u.RawQuery = query.Encode()
		}
		seen.page, err = get(u.String())
		return err
	}})
	visiting.Lock()
	defer visiting.Unlock()
	return status, seen, err
}

func (w *world) loginError() error {
	_, _, err := w.login(nil)
	return err
}

func (w *world) mustLogin() (auth.Status, visit) {
	w.t.Helper()
	status, seen, err := w.login(nil)
	check(w.t, err)
	return status, seen
}

// token returns a token that the resource accepts.
func (w *world) token() auth.Token {
	w.t.Helper()
	token, err := w.oauth.Token(w.t.Context(), w.server, me)
	check(w.t, err)
	if !w.Accepts(token.Value.Reveal()) {
		w.t.Fatal("the resource rejects the token")
	}
	return token
}

func (w *world) status() auth.Status {
	w.t.Helper()
	status, err := w.oauth.Status(w.t.Context(), w.server, me)
	check(w.t, err)
	return status
}

func (w *world) tokenError() error {
	_, err := w.oauth.Token(w.t.Context(), w.server, me)
	return err
}

func (w *world) path() string { return filepath.Join(w.dir, "auth.json") }

func (w *world) file() string {
	data, _ := os.ReadFile(w.path())
	return string(data)
}

// edit sets a field of the stored login.
func (w *world) edit(field string, value any) {
	w.t.Helper()
	store := auth.NewFileStore(w.dir)
	key := "mcp:acme"
	if w.server.ClientCredentials {
		key += "#client"
	}
	data, err := store.Load(w.t.Context(), key)
	check(w.t, err)
	var entry map[string]any
	check(w.t, json.Unmarshal(data, &entry))
	entry[field] = value
	data, _ = json.Marshal(entry)
	check(w.t, store.Save(w.t.Context(), key, data))
}

func (w *world) expireIn(d time.Duration) { w.edit("expires_at", time.Now().Add(d)) }

func (w *world) wantCount(name string, want int) {
	w.t.Helper()
	if got := w.Count(name); got != want {
		w.t.Errorf("%s: %d times, want %d", name, got, want)
	}
}

func answering(status int, body string) oauthtest.Hook {
	return func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantFault checks the kind, that there is a hint, and that the two texts hold parts.
func wantFault(t *testing.T, err error, kind fault.Kind, parts ...string) {
	t.Helper()
	f, ok := errors.AsType[*fault.Error](err)
	if !ok || f.Kind != kind || f.Hint() == "" && kind != fault.Cancelled {
		t.Fatalf("got %#v, want kind %s and a hint", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(f.Message+"\n"+f.Hint(), part) {
			t.Errorf("%q with the hint %q lacks %q", f.Message, f.Hint(), part)
		}
	}
}
