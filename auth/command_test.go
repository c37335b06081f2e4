package auth_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
)

const printed = "printed-hush-hush"

func printAsTold(args []string) error {
	switch args[0] {
	case "count": // a token that tells which run made it, and for whom
		runs, _ := os.ReadFile("runs")
		fmt.Printf(" %d,%s,%s,%s,%s\r\n", len(runs), os.Getenv("MCPRT_SERVER"), os.Getenv("MCPRT_ACCOUNT"), os.Getenv("EXTRA"), args[1])
		return os.WriteFile("runs", append(runs, '.'), 0o600)
	case "fail":
		fmt.Println(printed)
		return errors.New(printed)
	case "lines":
		fmt.Println(printed + "\n" + printed)
	case "flood":
		fmt.Print(strings.Repeat(printed, 1e5))
	case "hang":
		fmt.Println(printed)
		time.Sleep(time.Hour)
	}
	return nil
}

func printing(t *testing.T, args ...string) *auth.Command {
	self, err := os.Executable()
	check(t, err)
	return &auth.Command{Args: append([]string{self, "print"}, args...), Dir: t.TempDir()}
}

func TestCommandRunsOnceUntilInvalidated(t *testing.T) {
	command, server := printing(t, "count", "$HOME;*"), auth.Server{Name: "acme"}
	command.Env = map[string]auth.Secret{"EXTRA": auth.NewSecret("e")}
	status, _ := command.Status(t.Context(), server, me)
	want := func(account auth.Account, text string) auth.Token {
		token, err := command.Token(t.Context(), server, account)
		if err != nil || token.Value.Reveal() != text || (token.Identity == status.Identity) != (account.Key == "") {
			t.Errorf("got %s as %s, %v; want %s", token.Value.Reveal(), token.Identity, err, text)
		}
		return token
	}
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() { want(me, "0,acme,,e,$HOME;*") })
	}
	calls.Wait()
	first := want(me, "0,acme,,e,$HOME;*")
	for range 2 { // the second time, it has been replaced already
		check(t, command.Invalidate(t.Context(), server, me, first))
		want(me, "1,acme,,e,$HOME;*")
	}
	want(auth.Account{Key: "u1"}, "2,acme,u1,e,$HOME;*")
}

func TestCommandForgetsOnlyAccountsThatLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		command := printing(t, "count", "")
		wantRun := func(key, want string) {
			t.Helper()
			token, err := command.Token(t.Context(), auth.Server{Name: "acme"}, auth.Account{Key: key})
			if run, _, _ := strings.Cut(token.Value.Reveal(), ","); err != nil || run != want {
				t.Errorf("%s has the token of run %s, %v; want %s", key, run, err, want)
			}
		}
		wantRun("stays", "0")
		wantRun("leaves", "1")
		wantRun("pauses", "2")
		time.Sleep(time.Hour)
		wantRun("new1", "3")
		wantRun("stays", "0")
		time.Sleep(59 * time.Minute)
		wantRun("new2", "4")
		wantRun("pauses", "2")
		time.Sleep(time.Minute)
		wantRun("new3", "5")
		wantRun("stays", "0")
		wantRun("leaves", "6")
	})
}

func TestCommandFailures(t *testing.T) {
	hanging := printing(t, "hang")
	hanging.Timeout = 100 * time.Millisecond
	for _, c := range []struct {
		command *auth.Command
		kind    fault.Kind
		want    string
	}{
		{printing(t, "fail"), fault.Authorization, "exit status 1"},
		{printing(t, "nothing"), fault.Authorization, "printed nothing"},
		{printing(t, "lines"), fault.Authorization, "several"},
		{printing(t, "flood"), fault.Authorization, "more than 64KiB"},
		{hanging, fault.Timeout, "within 100ms"},
		{&auth.Command{Args: []string{filepath.Join(t.TempDir(), "absent")}}, fault.Config, "cannot start"},
		{&auth.Command{}, fault.Config, "empty"},
	} {
		_, err := c.command.Token(t.Context(), auth.Server{Name: "acme"}, me)
		wantFault(t, err, c.kind, c.want)
		wantNoSecret(t, []string{printed}, err)
	}
}
