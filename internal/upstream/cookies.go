package upstream

import (
	"net/http"
	"net/http/cookiejar"
	"slices"
	"sync"

	"github.com/mcprt/mcprt/internal/secret"
	"github.com/mcprt/mcprt/internal/secret/credential"
)

// A session keeps no more cookies than this, and none that is larger.
const (
	maxCookies    = 50
	maxCookieSize = 8 << 10
)

// cookies are what a server or its load balancer has set in one session. They are never
// stored, and no other session gets them.
type cookies struct {
	mu  sync.Mutex
	jar *cookiejar.Jar // nil until a cookie is set
	// known has each cookie by its name and path.
	known map[[2]string]*http.Cookie
}

// keep takes the cookies of a response, and gives the redactor those that are credentials.
func (c *cookies) keep(req *http.Request, resp *http.Response, redactor *secret.Redactor) {
	set := resp.Cookies()
	if len(set) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.jar == nil {
		c.jar, _ = cookiejar.New(nil) // it never fails
		c.known = map[[2]string]*http.Cookie{}
	}
	for _, cookie := range set {
		key := [2]string{cookie.Name, cookie.Path}
		if _, isKnown := c.known[key]; !isKnown && len(c.known) == maxCookies || len(cookie.Raw) > maxCookieSize {
			continue
		}
		c.known[key] = cookie
		cookie.Domain = "" // a session reaches only one host, which a server behind a proxy may know by another name
		c.jar.SetCookies(req.URL, []*http.Cookie{cookie})
	}
	redactor.AddCookies(c.credentials())
}

// addTo adds the cookies to a request. A cookie in the entry's own header is not replaced.
func (c *cookies) addTo(req *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.jar == nil {
		return
	}
	own := req.Cookies()
	for _, cookie := range c.jar.Cookies(req.URL) {
		if !slices.ContainsFunc(own, func(other *http.Cookie) bool { return other.Name == cookie.Name }) {
			req.AddCookie(cookie)
		}
	}
}

func (c *cookies) wereSet() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.jar != nil
}

// credentials tells the cookies that may sign a user in from those that hold a preference or a
// balancer's route. A value that only HttpOnly marks may be an id that results hold as data.
func (c *cookies) credentials() (named, guessed []string) {
	for _, cookie := range c.known {
		switch {
		case credential.IsCookieName(cookie.Name) && !credential.IsPlain(cookie.Value):
			named = append(named, cookie.Value)
		case cookie.HttpOnly && !credential.MayBeName(cookie.Value):
			guessed = append(guessed, cookie.Value)
		}
	}
	return named, guessed
}
