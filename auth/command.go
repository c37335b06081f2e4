package auth

import (
	"cmp"
	"context"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth"
	"github.com/mcprt/mcprt/internal/oauth/awake"
	"github.com/mcprt/mcprt/internal/stores/keylock"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/upstream/child"
)

const (
	maxCommandOutput = 64 * bytesize.KiB
	// minIdle is how long a token must go unused before it may be forgotten.
	minIdle = time.Hour
)

// Command is the [Provider] that runs a program which prints a token. The token is
// kept in memory, for each server and account, until it is invalidated. A token that
// has gone unused for an hour may be forgotten. Nothing that the program prints ever
// appears in an error. A Command must not be changed or copied once it is in use.
//
// The program gets this process's environment, with the server's name in
// MCPRT_SERVER and the account's key in MCPRT_ACCOUNT. It has no input, and whatever
// it leaves running in its process group is ended.
type Command struct {
	// Args are the program and its arguments. No shell reads them.
	Args []string
	// Dir is the working directory. The default is this process's.
	Dir string
	// Env is added to the environment.
	Env map[string]Secret
	// OnlyEnv keeps this process's environment from the program.
	OnlyEnv bool
	// Timeout bounds one run. The default is 30 seconds.
	Timeout time.Duration

	running keylock.Set
	tokens  sync.Map // of *keptToken, by Identity
	swept   atomic.Pointer[time.Time]
}

type keptToken struct {
	Token
	idle atomic.Bool // nobody has asked for it since the last sweep
}

// Token returns the kept token, or runs the program. Callers that come during a run
// wait for it. The Identity depends on the command line, not on what it prints.
func (c *Command) Token(ctx context.Context, server Server, account Account) (Token, error) {
	identity := c.identity(server, account)
	if token, ok := c.kept(identity); ok {
		return token, nil
	}
	unlock, err := c.running.Lock(ctx, identity)
	if err != nil {
		return Token{}, report(server, err)
	}
	defer unlock()
	if token, ok := c.kept(identity); ok {
		return token, nil
	}
	value, err := c.run(ctx, server, account)
	if err != nil {
		return Token{}, report(server, err)
	}
	c.sweep()
	token := Token{Value: value, Identity: identity, Secrets: []Secret{value}}
	c.tokens.Store(identity, &keptToken{Token: token})
	return token, nil
}

func (c *Command) kept(identity string) (Token, bool) {
	found, ok := c.tokens.Load(identity)
	if !ok {
		return Token{}, false
	}
	kept := found.(*keptToken)
	kept.idle.Store(false)
	return kept.Token, true
}

// sweep forgets the tokens that nobody has asked for since the last sweep.
func (c *Command) sweep() {
	now, last := time.Now(), c.swept.Load()
	if last != nil && now.Sub(*last) < minIdle || !c.swept.CompareAndSwap(last, &now) {
		return
	}
	for identity, kept := range c.tokens.Range {
		if kept.(*keptToken).idle.Swap(true) {
			c.tokens.CompareAndDelete(identity, kept)
		}
	}
}

// Invalidate makes the next call of Token run the program, if token is the kept one.
func (c *Command) Invalidate(_ context.Context, server Server, account Account, token Token) error {
	identity := c.identity(server, account)
	if kept, ok := c.tokens.Load(identity); ok && kept.(*keptToken).Value.Equal(token.Value) {
		c.tokens.CompareAndDelete(identity, kept)
	}
	return nil
}

// Status is like [OAuth.Status]. It does not run the program, so it never fails.
func (c *Command) Status(_ context.Context, server Server, account Account) (Status, error) {
	return Status{Identity: c.identity(server, account), Renewable: true}, nil
}

func (c *Command) identity(s Server, account Account) string {
	return digest(s.Name, s.URL, account.Key, c.Args, c.Dir)
}

func (c *Command) run(ctx context.Context, s Server, account Account) (Secret, error) {
	if len(c.Args) == 0 {
		return Secret{}, fault.New(fault.Config, "token_command is empty").WithHint("give the program and its arguments, as a list")
	}
	timeout := cmp.Or(c.Timeout, 30*time.Second)
	ctx, cancel := awake.WithTimeout(ctx, timeout, fault.New(fault.Timeout, "token_command did not end within %s", timeout).
		WithHint("run it yourself to see what it waits for; it cannot ask for input"))
	defer cancel()
	process, err := child.Start(child.Command{Path: c.Args[0], Args: c.Args[1:], Dir: c.Dir, Env: c.environment(s, account)})
	if err != nil {
		return Secret{}, fault.New(fault.Config, "cannot start token_command: %w", err).
			WithHint("give the program and each argument as an item of the list; no shell reads it")
	}
	_ = process.Stdin.Close()
	go func() { _, _ = io.Copy(io.Discard, process.Stderr) }()
	var output []byte
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		output, _ = io.ReadAll(io.LimitReader(process.Stdout, int64(maxCommandOutput)+1))
		if len(output) > int(maxCommandOutput) {
			cancel()
		}
	}()
	var interrupted error
	select {
	case <-process.Exited:
	case <-ctx.Done():
		interrupted = fault.Interrupted(ctx)
	}
	process.Stop(drained)
	<-drained

	const onlyToken = "make it print the token and nothing else"
	token := strings.TrimSpace(string(output))
	switch {
	case len(output) > int(maxCommandOutput):
		return Secret{}, fault.New(fault.Authorization, "token_command printed more than %s", maxCommandOutput).WithHint(onlyToken)
	case interrupted != nil:
		return Secret{}, interrupted
	case process.Status() != "exit status 0":
		return Secret{}, fault.New(fault.Authorization, "token_command failed (%s)", process.Status()).
			WithHint("run it yourself to see why; its output is withheld, since it may hold a secret")
	case token == "":
		return Secret{}, fault.New(fault.Authorization, "token_command printed nothing").WithHint(onlyToken)
	case !oauth.IsWord(token):
		return Secret{}, fault.New(fault.Authorization, "token_command printed several words or lines, or characters that no token has").WithHint(onlyToken)
	}
	return NewSecret(token), nil
}

func (c *Command) environment(s Server, account Account) map[string]string {
	env := map[string]string{}
	set := func(name, value string) {
		if runtime.GOOS == "windows" {
			name = strings.ToUpper(name) // Path is PATH
		}
		env[name] = value
	}
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); name != "" && !c.OnlyEnv {
			set(name, value)
		}
	}
	for name, value := range c.Env {
		set(name, value.Reveal())
	}
	set("MCPRT_SERVER", s.Name)
	set("MCPRT_ACCOUNT", account.Key)
	return env
}
