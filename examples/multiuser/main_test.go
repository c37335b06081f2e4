package main

import (
	"strings"
	"testing"
)

func TestOutput(t *testing.T) {
	const want = `alice calls list
  tokens: issued one to alice
  audit: alice called list on tasks: allowed, ok
  tasks: ["write the launch post"]
bob calls list
  tokens: issued one to bob
  audit: bob called list on tasks: allowed, ok
  tasks: ["fix billing" "refund customers"]
bob calls add
  audit: bob called add on tasks: denied, denied
  refused: tasks: add was not approved: bob may only read
alice's token expires
alice calls add
  tokens: the server rejected alice's
  tokens: issued one to alice
  audit: alice called add on tasks: allowed, ok
  tasks: ["write the launch post" "book the venue"]
bob calls list
  audit: bob called list on tasks: allowed, ok
  tasks: ["fix billing" "refund customers"]
`
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Error(err)
	}
	if out.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &out, want)
	}
}
