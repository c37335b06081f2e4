package upstream

import (
	"maps"
	"net/http"

	"github.com/mcprt/mcprt/internal/upstream/rest"
)

// addAccountHeader adds the account's own headers to a request for the server's origin. They take
// the place of the entry's and of a REST call's, however those are spelled. The redactor has them
// before the server can echo them.
func (c *Client) addAccountHeader(req *http.Request) error {
	entry := c.headerEntry.Load()
	if entry == nil {
		return nil
	}
	own, err := entry.HeaderFor(req.Context(), *c.account.Load(), c.endpoint.Tokens != nil)
	if err != nil {
		failed := withoutToken(c.endpoint, err)
		failed.cause.Fix.ForProgram = c.endpoint.Redactor.Text(failed.cause.Fix.ForProgram)
		return failed
	}
	c.endpoint.Redactor.AddHeaders(own.Secrets, own.OnlyInErrors)
	for name := range own.Header {
		maps.DeleteFunc(req.Header, func(other string, _ []string) bool { return rest.SameHeader(name, other) })
	}
	for name, values := range own.Header {
		if values[0] != "" {
			req.Header[name] = values
		}
	}
	return nil
}
