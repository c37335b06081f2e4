//go:build unix

package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

func TestDoctorContactsARESTServer(t *testing.T) {
	a := newAccount(t, oauthtest.Options{}, "", "--type", "rest")
	a.gets(0, `warn.*credentials acme.*HTTP 401`, "doctor acme")
	api := httptest.NewServer(http.NotFoundHandler())
	a.run("add", "api", api.URL, "--type", "rest")
	a.gets(0, `ok.*connection api +5 tools; its url answers HTTP 404`, "doctor api")
	api.Close()
	a.gets(4, `connection api.*the connection failed`, "doctor api")
}
