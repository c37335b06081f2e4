package runtime_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/runtime"
)

// Two handlers let the users of a web service connect their own accounts.
func ExampleRuntime_BeginLogin() {
	rt, err := runtime.Open(&runtime.Options{ // replicas also need the same Store
		Servers: []runtime.Server{{Name: "notes", URL: "https://notes.example.com/mcp", OAuth: &auth.Server{}}},
	})
	if err != nil {
		panic(err)
	}
	defer rt.Close()
	signedIn := func(*http.Request) auth.Account { return auth.Account{Key: "user-1"} } // from your own session cookie

	mux := http.NewServeMux()
	mux.HandleFunc("POST /connect/{server}", func(w http.ResponseWriter, r *http.Request) {
		server := r.PathValue("server")
		address, err := rt.As(signedIn(r)).BeginLogin(r.Context(), server, "https://app.example.com/callback?server="+url.QueryEscape(server))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		http.Redirect(w, r, address, http.StatusSeeOther)
	})
	mux.HandleFunc("GET /callback", func(w http.ResponseWriter, r *http.Request) {
		_, _, err := rt.As(signedIn(r)).FinishLogin(r.Context(), r.URL.Query())
		if again, ok := errors.AsType[*auth.AskAgainError](err); ok {
			http.Redirect(w, r, again.Address, http.StatusSeeOther)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else {
			http.Redirect(w, r, "/accounts", http.StatusSeeOther)
		}
	})

	// An answer to a login that this user did not begin connects nobody.
	page := httptest.NewRecorder()
	http.NewCrossOriginProtection().Handler(mux).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/callback?server=notes&state=other&code=x", nil))
	fmt.Print(page.Code, " ", page.Body)
	// Output: 400 no login of yours is waiting for this answer: it was answered already, has expired, or was begun by another user
}
