package project

import (
	"path/filepath"
	"testing"
)

func TestATildeInTheHomeIsTheUsers(t *testing.T) {
	user := t.TempDir()
	t.Setenv("HOME", user)
	t.Setenv("USERPROFILE", user)
	t.Setenv("MCPRT_HOME", "~/work")
	p, err := Locate("", t.TempDir())
	if want := filepath.Join(user, "work"); err != nil || p.Home != want {
		t.Errorf("the home is %s, %v; want %s", p.Home, err, want)
	}
}
