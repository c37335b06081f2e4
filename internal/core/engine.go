package core

import (
	"context"
	"os"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/script/engine"
)

// scriptEngine returns the compiled script engine.
func (s *Session) scriptEngine(ctx context.Context) (*sandbox.Module, error) {
	return s.core.guests.Engine(ctx, func() ([]byte, error) { return s.readEngine(ctx) })
}

// checkEngine returns an error unless there is an engine to run scripts in.
func (s *Session) checkEngine(ctx context.Context) error {
	if _, err := s.scriptEngine(ctx); err != nil {
		return s.adapt(err)
	}
	return nil
}

func (s *Session) readEngine(ctx context.Context) ([]byte, error) {
	switch home := s.workspace.places.Home; {
	case s.core.opts.Engine != nil:
		return s.core.opts.Engine, nil
	case home != "" && s.core.opts.FetchEngine:
		return engine.Fetch(ctx, home, s.environ(), func(text string) { s.log.Warn(text) })
	case home != "":
		return engine.Load(home)
	}
	return nil, fault.New(fault.Config, "there is no script engine").
		WithProgramHint("set Options.Engine to the quickjs.wasm of the npm package %s, or use a home in which `mcprt engine install` has run", engine.Package)
}

// environ returns the variables of the session's caller, which are not the daemon's own.
func (s *Session) environ() (pairs []string) {
	env := s.workspace.env
	if env.Names == nil {
		return os.Environ()
	}
	for _, name := range env.Names {
		value, _ := env.LookupEnv(name)
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}
