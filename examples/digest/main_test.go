package main

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	guest "github.com/mcprt/mcprt/guest-sdk"
	"github.com/mcprt/mcprt/guest-sdk/guesttest"
)

var notion = guesttest.Server{Name: "notion", Tools: []guest.Operation{
	guesttest.Returns("notion-search", `{"results":[{"id":"p1","title":"Launch plan","highlight":"left out"}]}`),
}}

func linear(list guest.Func) guesttest.Server {
	return guesttest.Server{Name: "linear", Tools: []guest.Operation{{Name: "list_issues", Run: list}}}
}

func TestAnEndlessListingGivesAShortAnswer(t *testing.T) {
	const issue = `{"id":"ENG-1","title":"Ship it"}`
	pages := 0
	host := guesttest.Fake(t, "digest", notion, linear(func(*guest.Request) (guest.Output, error) {
		pages++
		return guest.Output{Text: `{"issues":[` + strings.Repeat(issue+",", 249) + issue + `],"hasNextPage":true,"cursor":"` + strconv.Itoa(pages) + `"}`}, nil
	}))
	out, err := host.Call("topic", `{"query":"launch"}`)
	want := `{"issue_count":1000,"more":true,"issues":[` + issue + "," + issue + "," + issue + `],"pages":[{"id":"p1","title":"Launch plan"}]}`
	if string(out.JSON) != want {
		t.Errorf("got %s, %v", out.JSON, err)
	}
}

func TestAMissingLoginKeepsItsKind(t *testing.T) {
	host := guesttest.Fake(t, "digest", notion, linear(func(*guest.Request) (guest.Output, error) { return guest.Output{}, guest.NotEnabled }))
	if _, err := host.Call("topic", `{"query":"launch"}`); !errors.Is(err, guest.NotEnabled) {
		t.Errorf("got %v", err)
	}
}
