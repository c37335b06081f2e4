//go:build unix

package e2e

import (
	"strings"
	"testing"
)

// converse types each answer once its prompt has shown, after the one before.
func (s *screen) converse(promptsAndKeys ...string) string {
	s.Helper()
	for seen := 0; len(promptsAndKeys) > 0; promptsAndKeys = promptsAndKeys[2:] {
		prompt := promptsAndKeys[0]
		s.await(prompt, func() bool { return strings.Contains(s.text()[seen:], prompt) })
		seen += strings.Index(s.text()[seen:], prompt) + len(prompt)
		_, err := s.keys.WriteString(promptsAndKeys[1])
		s.check(err)
	}
	<-s.ended
	s.check(s.cmd.Wait())
	return strings.Join(strings.Fields(s.text()), "")
}

func TestKeysForAWithdrawnQuestionAnswerNoOther(t *testing.T) {
	u := newUser(t)
	u.add("stdio asking legacy")
	shown := u.onTerminal("call", "acme", "fickle").converse("Show the weather?", "y", "Press Enter", "\n", "Delete everything?", "", "[y/N]", "\n")
	if !strings.HasSuffix(shown, `"decline"}`) {
		t.Errorf("got %q", shown)
	}
}

func TestAServersQuestionIsAskedOnATerminal(t *testing.T) {
	for _, server := range []string{"http asking", "stdio asking legacy"} {
		t.Run(server, func(t *testing.T) {
			u := newUser(t)
			u.add(server)
			for _, tc := range []struct {
				tool   string
				dialog []string
				want   string
			}{
				{"form", []string{
					"Answer acme?", "y\n", "name (string, required): ", "A\n", "required): ", "\n", "seats (integer) [2]: ", "many\n", "[2]: ", "\n", "vegan", "y\n", "days", "mon, tue\n",
					"answer again", "", "required): ", "Ada\n", "seats", "\n", "[true]: ", "\n", "days", "\n", "Send that", "e\n",
					"name", "\n", "seats", "3\n", "vegan", "\n", "days", "\n", "Send that", "y\n",
				}, `"accept","content":{"days":["mon","tue"],"name":"Ada","seats":3,"vegan":true}}`},
				{"form", []string{"Answer acme?", "\n"}, `"decline"}`},
				{"form", []string{"Answer acme?", "y\n", "name", "\x04"}, `"cancel"}`},
				{"visit", []string{`visit "pay.example"`, "", "finished there?", "y\n"}, `"accept"}`},
			} {
				if shown := u.onTerminal("call", "acme", tc.tool).converse(tc.dialog...); !strings.HasSuffix(shown, tc.want) || strings.Contains(shown, "\x1b[2J") {
					t.Errorf("%s: %q", tc.tool, shown)
				}
			}
			if said := u.run("call", "acme", "form"); !strings.Contains(said, "declined a question") || !strings.Contains(said, `{"action":"decline"}`) {
				t.Errorf("without a terminal: %s", said)
			}
		})
	}
}
