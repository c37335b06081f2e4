package browser

import (
	"cmp"
	"crypto/subtle"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

// pageTimeout bounds a browser that is slow to ask or to read.
const pageTimeout = 5 * time.Second

// A Callback receives one redirect on a loopback port. Its owner must call
// Finish once.
type Callback struct {
	// URL is the address to redirect to.
	URL string
	// Answers delivers the query of the first request with the right state.
	Answers chan url.Values

	port     string
	path     string
	state    string
	listener net.Listener
	server   *http.Server

	waiting  sync.RWMutex  // read-locked by each request that awaits the page
	finished chan struct{} // closed once status and page are set
	status   int
	page     string
}

// Listen binds the port of address, a loopback URL. Port 0 means any free one.
func Listen(address *url.URL) (*Callback, error) {
	host := address.Hostname()
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, cmp.Or(address.Port(), "0")))
	if err != nil {
		return nil, fault.New(fault.Config, "cannot receive the login: %w", err).
			WithHint("end the program or the other login that has the port, or choose another port")
	}
	bound, port := *address, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	bound.Host = net.JoinHostPort(address.Hostname(), port)
	c := &Callback{
		URL: bound.String(), Answers: make(chan url.Values, 1),
		port: port, path: cmp.Or(address.Path, "/"), listener: listener, finished: make(chan struct{}),
	}
	c.server = &http.Server{Handler: http.HandlerFunc(c.serve), ReadHeaderTimeout: pageTimeout, ErrorLog: log.New(io.Discard, "", 0)}
	return c, nil
}

// Expect starts to serve, for the redirect that carries state.
func (c *Callback) Expect(state string) {
	c.state = state
	go func() { _ = c.server.Serve(c.listener) }() // until Finish
}

// Paste takes the redirect's address from the user instead of the browser.
func (c *Callback) Paste(address string) error {
	place, rawQuery, _ := strings.Cut(strings.Trim(address, " \t\r\n\"'<>"), "?")
	rawQuery, _, _ = strings.Cut(rawQuery, "#")
	query, _ := url.ParseQuery(rawQuery) // keeps the parameters that are whole
	const hint = "log in again, approve it, and paste the whole address of the page that then fails to load"
	switch {
	case !query.Has("code") && !query.Has("error"):
		return fault.New(fault.Authorization, "what was pasted is not the address that the login redirects to").WithHint(hint)
	case !c.isAt(place):
		return fault.New(fault.Authorization, "the pasted address does not begin with %s, so it is from another login", c.URL).WithHint(hint)
	case !c.deliver(query):
		return fault.New(fault.Authorization, "the pasted address has the wrong state, so it is from another login").WithHint(hint)
	}
	return nil
}

// isAt reports whether a request for address would have been served, on this
// machine: it has the port and the path. Some browsers leave the scheme out.
func (c *Callback) isAt(address string) bool {
	u, err := url.Parse("http://" + strings.TrimPrefix(address, "http://"))
	return err == nil && cmp.Or(u.Port(), "80") == c.port && cmp.Or(u.Path, "/") == c.path
}

func (c *Callback) deliver(query url.Values) bool {
	if subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(c.state)) != 1 {
		return false
	}
	select {
	case c.Answers <- query:
	default: // a reload
	}
	return true
}

// serve lets no stray request end the login: any page or program can send one.
func (c *Callback) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || r.URL.Path != c.path {
		show(w, http.StatusNotFound, "Not found.")
		return
	}
	c.waiting.RLock()
	defer c.waiting.RUnlock()
	if !c.deliver(r.URL.Query()) {
		show(w, http.StatusBadRequest, "This is not the answer to the login that mcprt is waiting for.\nUse the address that it gave last.")
		return
	}
	<-c.finished
	show(w, c.status, c.page)
}

// Finish shows page to a browser that is waiting, and frees the port.
func (c *Callback) Finish(status int, page string) {
	c.status, c.page = status, page
	close(c.finished)
	// Shutdown would also wait for the spare connections that browsers open.
	c.waiting.Lock()
	defer c.waiting.Unlock()
	_ = c.server.Close()
	_ = c.listener.Close() // in case Expect was never called
}

// show sends plain text, in which an issuer's words cannot become markup.
func show(w http.ResponseWriter, status int, page string) {
	page += "\n"
	header := w.Header()
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("Content-Length", strconv.Itoa(len(page)))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	header.Set("Connection", "close")
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(pageTimeout))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, page)
	_ = control.Flush()
}
