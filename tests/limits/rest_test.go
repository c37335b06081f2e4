//go:build limits && linux

package limits

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
)

// redirected sends a request back to its own path, until that has happened n times.
func redirected(w http.ResponseWriter, r *http.Request, n int) bool {
	hops, _ := strconv.Atoi(r.FormValue("hops"))
	if hops < n {
		http.Redirect(w, r, fmt.Sprintf("%s?hops=%d", r.URL.Path, hops+1), http.StatusFound)
	}
	return hops < n
}

// getting is a trial of a REST server's tool get.
func getting(query func(n int) string, answer func(w http.ResponseWriter, r *http.Request, n int)) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { answer(w, r, n) }))
		u.Cleanup(api.Close)
		u.configure("[servers.acme]\ntype = 'rest'\nurl = '%s'\nallow_insecure_http = true", api.URL)
		return u.run("call", "acme", "get", "--args", "@"+u.write("a.json", `{"path":"/a","query":`+query(n)+"}"))
	}
}

func noQuery(int) string { return "{}" }

var restLimits = []limit{
	{name: "a REST response", under: 32*miB - kiB, works: `"body": ?"aaa`, exit: 6, refusal: `max_message_size.*hint: `,
		try: getting(noQuery, func(w http.ResponseWriter, _ *http.Request, n int) {
			_, _ = io.Copy(w, stream("", "a", n, "")) // the client may have had enough
		})},
	{name: "a REST response's depth", under: 900, past: 901, works: `"body": ?\[`, refusal: `"body": ?"\[`,
		try: getting(noQuery, func(w http.ResponseWriter, _ *http.Request, n int) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, nested("[", "", "]", n))
		})},
	{name: "a REST server's redirects", under: 10, past: 11, works: `"status": ?200`, exit: 4, refusal: `redirect.*hint: `,
		try: getting(noQuery, func(w http.ResponseWriter, r *http.Request, n int) { redirected(w, r, n) })},
	{name: "a REST query's depth", under: 16, past: 17, over: 900, works: `"status": ?200`, exit: 2, refusal: `more than 16 deep.*hint: `,
		try: getting(func(n int) string { return nested(`{"a":`, "1", "}", n) }, func(http.ResponseWriter, *http.Request, int) {})},
}
