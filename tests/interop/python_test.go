//go:build interop

package interop

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

// serverForEachPath serves a test server whose options are the segments of the request's path.
func serverForEachPath() http.Handler {
	var servers sync.Map
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := r.URL.EscapedPath()
		server, ok := servers.Load(path)
		if !ok {
			var options mcptest.Options
			for segment := range strings.SplitSeq(path, "/") {
				option, _ := url.PathUnescape(segment) // net/http has parsed it
				options = append(options, option)
			}
			server, _ = servers.LoadOrStore(path, mcptest.Handler(options))
		}
		server.(http.Handler).ServeHTTP(w, r)
	})
}

// TestPython needs python3, mypy and ipython on the PATH. PYTHON_TESTS may have arguments
// for unittest, such as "-k fork".
func TestPython(t *testing.T) {
	t.Parallel()
	journals := t.TempDir() // first, so that it is removed after the servers have stopped writing to it
	servers := httptest.NewServer(serverForEachPath())
	t.Cleanup(servers.Close)
	a := newAuthor(t, "", "MCPRT_TEST_SERVERS="+servers.URL, "MCPRT_TEST_JOURNALS="+journals, "PYTHON_TESTS="+os.Getenv("PYTHON_TESTS"),
		"PYTHONDONTWRITEBYTECODE=1", "MYPY_CACHE_DIR="+filepath.Join(t.TempDir(), "mypy"))
	t.Log(a.run("cd clients/python && python3 -X dev -W error -m unittest $PYTHON_TESTS"))
}
