package config

import (
	"errors"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

func TestChangeGrant(t *testing.T) {
	const line = `servers = { b = ["x\"*"] }` + "\n"
	for name, tc := range map[string]struct{ before, granted, revoked string }{
		"no file":     {"", "[integrations.a]\n" + line, ""},
		"no line end": {"[integrations.a]", "[integrations.a]\n" + line, ""},
		"CRLF": {
			"# c\r\n[integrations.z]\r\n", "# c\r\n[integrations.z]\r\n\r\n[integrations.a]\r\n" + strings.ReplaceAll(line, "\n", "\r\n"),
			"# c\r\n[integrations.z]\r\n",
		},
		"comments": {
			"[integrations.a] # h\n# why\nservers = { b = [\n '#', # one\n] } # two\n",
			"[integrations.a] # h\n# why\n# one\n# two\n" + line,
			"[integrations.a] # h\n# why\n# one\n# two\n",
		},
		"tables of its own": {
			"[integrations.a]\nmax_calls = 1\n[integrations.a.servers]\nold = [\n  'x',\n]\n# z\n[integrations.z]\n",
			"[integrations.a]\n" + line + "max_calls = 1\n# z\n[integrations.z]\n",
			"[integrations.a]\nmax_calls = 1\n# z\n[integrations.z]\n",
		},
	} {
		home := folder(t, Home, TOMLFile, tc.before)
		for _, step := range []struct {
			grant Grant
			want  string
		}{{Grant{Access: policies.Access{Servers: map[string][]string{"b": {`x"*`}}}}, tc.granted}, {Grant{}, tc.revoked}} {
			_, err := ChangeGrant(home, "a", func(g *Grant) error { *g = step.grant; return nil })
			if got := content(t, home, TOMLFile); err != nil || got != step.want {
				t.Errorf("%s: got %q, %v\nwant %q", name, got, err, step.want)
			}
		}
	}
}

func TestAGrantThatCannotBeWrittenSafelyIsSpelledOut(t *testing.T) {
	for _, text := range []string{"integrations = { z = {} }\n", "[integrations]\na = { max_calls = 1 }\n", "[integrations]\na.max_calls = 1\n"} {
		home := folder(t, Home, TOMLFile, text)
		_, err := ChangeGrant(home, "a", func(g *Grant) error { g.Servers = map[string][]string{"b": {"*"}}; return nil })
		if !errors.Is(err, fault.Config) || !strings.Contains(fault.From(err, "").Hint(), `servers = { b = ["*"] }`) || content(t, home, TOMLFile) != text {
			t.Errorf("%q: got %#v", text, err)
		}
	}
}

func TestAPinSaysWhatDiffers(t *testing.T) {
	version := Pin{"module", "doc"}
	for pin, want := range map[Pin]Mismatch{
		{}: NoMismatch, {"module", ""}: NoMismatch, {"module", "doc"}: NoMismatch,
		{"other", ""}: OtherModule, {"other", "other"}: OtherModule,
		{"module", "other"}: OtherDoc, {"module", NoDoc}: OtherDoc,
	} {
		if got, denial := pin.Compare(version), pin.CheckPin(version, "acme", "acme.wasm"); got != want || (denial == nil) != (want == NoMismatch) {
			t.Errorf("%v: got %d and %v, want %d", pin, got, denial, want)
		}
	}
}
