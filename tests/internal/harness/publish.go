package harness

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/rogpeppe/go-internal/testscript"
)

// publish is the command that serves the folder www over HTTPS at $SITE, and has mcprt trust the server.
// /to?url=URL redirects, /loop never stops doing so, /endless.ts never ends, and /cut.ts ends early.
// A request with a credential or a referrer is refused.
func publish(ts *testscript.TestScript, _ bool, _ []string) {
	files := http.FileServer(http.Dir(ts.MkAbs("www")))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization")+r.Header.Get("Cookie")+r.Referer() != "":
			w.WriteHeader(http.StatusTeapot)
		case r.URL.Path == "/to":
			http.SetCookie(w, &http.Cookie{Name: "seen", Value: "1"})
			http.Redirect(w, r, r.FormValue("url"), http.StatusFound)
		case r.URL.Path == "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case r.URL.Path == "/endless.ts":
			for chunk, err := make([]byte, 1<<20), error(nil); err == nil; {
				_, err = w.Write(chunk)
			}
		case r.URL.Path == "/cut.ts":
			w.Header().Set("Content-Length", "1000")
			_, _ = io.WriteString(w, "export default {}")
		default:
			files.ServeHTTP(w, r)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	ts.Defer(server.Close)
	authority := ts.MkAbs("authority.pem")
	ts.Check(os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	ts.Setenv("SITE", server.URL)
	ts.Setenv("SITE_HOST", server.Listener.Addr().String())
	ts.Setenv("NODE_EXTRA_CA_CERTS", authority)
}

// digest is the command "digest VARIABLE FILE", which sets a variable to a file's SHA-256.
func digest(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], fmt.Sprintf("%x", sha256.Sum256([]byte(ts.ReadFile(args[1])))))
}
