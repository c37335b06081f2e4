//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
)

const imageBlock = `{"type":"image","data":"AA==","mimeType":"image/png"}`

// userWithFixedResults returns a user whose one server has the given name and fixed results.
func userWithFixedResults(t *testing.T, name string, results map[string]string) *user {
	u := newUser(t)
	u.addFixedResults(results, "")
	u.reconfigure("[servers.acme]", "[servers."+name+"]")
	return u
}

// fails runs a command, and returns its exit status on a line before its output.
func (u *user) fails(args ...string) string {
	output, err := u.command(args...).CombinedOutput()
	return fmt.Sprint(err, "\n", string(output))
}

func TestLinearReadsJSONBesideANotice(t *testing.T) {
	page := resultOf(textBlock(`{"issues":[1],"hasNextPage":false}`), textBlock("Stale."), imageBlock)
	u := userWithFixedResults(t, "linear", map[string]string{"list_issues": page})
	u.sees(u.run("call", "linear", "list_all_issues"), `"issues":\[1\]`, `list_issues says: Stale\.`, "image; .*call list_issues directly")
	u.sees(u.run("call", "linear", "list_issues"), `^\{"issues":\[1\],"hasNextPage":false\}\nStale\.\n`)
}

func TestNotionReadsJSONBesideANotice(t *testing.T) {
	u := userWithFixedResults(t, "notion", map[string]string{
		"notion-search": resultOf(textBlock("Stale."), textBlock(`{"results":[{"id":"p1"}]}`)),
		"notion-fetch":  resultOf(textBlock(`{"text":"Body"}`), textBlock("Archived."), imageBlock),
	})
	u.sees(u.run("call", "notion", "search_and_fetch", "query=launch"),
		`"notes":"Archived\.\\n[^"]*image; [^"]*call notion-fetch directly[^"]*","page":\{"text":"Body"\}`, `notion-search says: Stale\.`, "!raw: true")
}

func TestTheNotesOfAPagerReachTheUser(t *testing.T) {
	u := userWithFixedResults(t, "notes", map[string]string{"list": resultOf(textBlock(`{"meetings":[{"id":"m1"}]}`), textBlock("Stale."))})
	u.check(wasmtest.BuildGuest("../guests/pager", filepath.Join(u.home, "skills", "notes.wasm")))
	u.sees(u.run("call", "notes", "all"), `\["m1"\]`, `list says: Stale\.`)
	u.sees(u.run("call", "notes", "all", "--render"), `list says: Stale\.`)
}

func TestAFailureShowsWhatCameBesideItsText(t *testing.T) {
	const link = `{"type":"resource_link","uri":"log://7","name":"log"}`
	failed := `{"isError":true,"content":[` + textBlock("No.") + "," + link + `],"structuredContent":{"code":7}}`
	u := userWithFixedResults(t, "acme", map[string]string{"get": failed})
	u.sees(u.fails("call", "acme", "get"), `^exit status 1\n.*acme: No\.\n.*\{"code":7\}.*resource_link log://7`)
	u.sees(u.fails("call", "acme", "get", "--render"), `No\..*"uri":"log://7".*"structuredContent":\{"code":7\}`, "!the result has")
	u.sees(u.serveHTTP().call("acme__get", "{}"), `No\..*"uri":"log://7"`, `"structuredContent":\{"code":7\}`, "!the result has")
}

func TestTheDeepestStructuredContent(t *testing.T) {
	nestedResult := func(depth int) string {
		return `{"content":[],"structuredContent":` + strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) + "}"
	}
	u := userWithFixedResults(t, "acme", map[string]string{"deepest": nestedResult(998), "deeper": nestedResult(999)})
	u.sees(u.run("call", "acme", "deepest"), `^(\{"a":){998}1`)
	u.sees(u.fails("call", "acme", "deeper"), `^exit status 6\n.*nested more than 1000 deep`)
}
