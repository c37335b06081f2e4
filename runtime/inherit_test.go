package runtime_test

import (
	"os"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/runtime"
)

func TestAProgramsServerInheritsWhatItListsAsThatChanges(t *testing.T) {
	self, err := os.Executable()
	check(t, err)
	t.Setenv("PIP_CERT", "/ca.pem")
	rt := open(t, "", &runtime.Options{Servers: []runtime.Server{
		{Name: "acme", Command: self, Env: map[string]string{"BE_SERVER": "1"}, InheritEnv: []string{"ACME_*"}},
	}})
	for _, name := range []string{"ACME_REGION", "ACME_PROFILE"} {
		t.Setenv(name, "eu")
		result, err := rt.Call(t.Context(), runtime.Request{Integration: "acme", Tool: "whoami"})
		if check(t, err); !strings.Contains(result.Text, name+"=eu") || strings.Contains(result.Text, "PIP_CERT") {
			t.Errorf("once %s was set, the server had:\n%s", name, result.Text)
		}
	}
}
