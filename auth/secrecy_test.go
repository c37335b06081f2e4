package auth_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

// render prints value in every way that a careless caller might.
func render(value any) string {
	var out bytes.Buffer
	forms := []any{value, struct{ hidden any }{value}, []any{value}}
	if v := reflect.ValueOf(value); v.Kind() == reflect.Pointer {
		forms = append(forms, v.Elem().Interface(), struct{ hidden any }{v.Elem().Interface()})
	}
	for _, form := range forms {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
			fmt.Fprintf(&out, verb, form)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", form)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", form)
		_ = json.NewEncoder(&out).Encode(form)
	}
	if err, ok := value.(error); ok && errors.Unwrap(err) != nil {
		out.WriteString(render(errors.Unwrap(err)))
	}
	return out.String()
}

// wantNoSecret looks for the end of each secret, as text and as bytes.
func wantNoSecret(t *testing.T, secrets []string, values ...any) {
	t.Helper()
	for _, value := range values {
		text := render(value)
		for _, secret := range secrets {
			end := secret[len(secret)-9:]
			for _, spelling := range []string{end, hex.EncodeToString([]byte(end)), strings.Trim(fmt.Sprintf("%d", []byte(end)), "[]")} {
				if strings.Contains(text, spelling) {
					t.Errorf("%T shows %s in %.2000s", value, secret, text)
				}
			}
		}
	}
}

func TestNoTypeShowsASecret(t *testing.T) {
	w := loggedIn(t, options{Metadata: fields{methodsField: []string{"client_secret_basic"}}})
	const configured = "configured-hush-hush"
	hidden := auth.NewSecret(configured)
	token, store := w.token(), w.oauth.Store
	status, err := w.oauth.Status(t.Context(), w.server, me)
	check(t, err)
	w.oauth = &auth.OAuth{}
	w.mustLogin()
	w.token()
	command := printing(t, "count", "x")
	command.Env = map[string]auth.Secret{"EXTRA": hidden}
	_, err = command.Token(t.Context(), w.server, me)
	check(t, err)
	server := auth.Server{ClientSecret: hidden, PrivateKey: hidden, Header: command.Env}
	wantNoSecret(t, append(w.Secrets(), configured, configured+",x"), &hidden, &token, &status, &server, store, w.oauth, command)

	account := auth.Account{Key: "u1", Value: configured}
	data, _ := json.Marshal(account)
	wantNoSecret(t, []string{configured}, fmt.Sprintf("%v %+v %#v %s %s", account, account, &account, data, slog.AnyValue(account).Resolve()))
}

func TestATokenAmongTheScopes(t *testing.T) {
	w := newWorld(t, options{})
	w.Intercept("token", answering(http.StatusOK, `{"access_token":"access-hush-hush","scope":"read id:access-hush-hush"}`))
	if status, _ := w.mustLogin(); fmt.Sprint(status.Scopes) != "[read]" {
		t.Errorf("got %v", status.Scopes)
	}
}

func TestAnIssuerThatEchoesSecrets(t *testing.T) {
	w := loggedIn(t, options{Metadata: fields{methodsField: []string{"client_secret_basic"}}})
	token := w.token()
	var sent []string
	echo := func(r *http.Request) string {
		_, password, _ := r.BasicAuth()
		said := []string{r.Header.Get("Authorization"), password, token.Value.Reveal()}
		for _, name := range []string{"code", "code_verifier", "refresh_token", "token"} {
			if value := r.PostFormValue(name); value != "" {
				said = append(said, value[len(value)-10:]) // only a part
			}
		}
		sent = append(sent, said...)
		return strings.Join(said, " ")
	}
	for name, hook := range map[string]oauthtest.Hook{
		"description": func(rw http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
			oauthtest.Refuse(rw, http.StatusBadRequest, "invalid_request", echo(r))
		},
		"code": func(rw http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
			oauthtest.Refuse(rw, http.StatusBadRequest, echo(r), "")
		},
		"body": func(rw http.ResponseWriter, r *http.Request, _ http.HandlerFunc) { fmt.Fprint(rw, echo(r)) },
		"redirect": func(rw http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
			rw.Header().Set("Location", "/"+echo(r))
			rw.WriteHeader(http.StatusFound)
		},
		"not HTTP": func(rw http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
			text := strings.ReplaceAll(echo(r), " ", ",")
			conn, _, _ := http.NewResponseController(rw).Hijack()
			fmt.Fprintln(conn, text)
			conn.Close()
		},
	} {
		w.Intercept("token", nil)
		w.mustLogin()
		token = w.token()
		turn := make(chan struct{}, 1) // orders the uses of sent
		ordered := func(rw http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			turn <- struct{}{}
			defer func() { <-turn }()
			hook(rw, r, next)
		}
		w.Intercept("token", ordered)
		w.Intercept("revoke", ordered)
		w.expireIn(-time.Second)
		refreshErr := w.tokenError()
		_, seen, loginErr := w.login(nil)
		stepUpErr := w.forbid(`Bearer error="insufficient_scope", scope="a ` + token.Value.Reveal() + `"`)
		wantFault(t, stepUpErr, fault.Authorization)
		result, _ := w.oauth.Logout(t.Context(), w.server, me)
		if refreshErr == nil || loginErr == nil {
			t.Fatalf("%s: %v, %v", name, refreshErr, loginErr)
		}
		turn <- struct{}{}
		wantNoSecret(t, sent, refreshErr, loginErr, stepUpErr, seen.page.text, result)
	}
}
