package runtime

import (
	"slices"

	"github.com/mcprt/mcprt/hostfuncs"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/upstream"
)

// A resolution is what a server's entry came to, and the variables that it read.
// Resolving is far slower than seeing that those are unchanged.
type resolution struct {
	server    hostfuncs.Server
	variables []variable
}

type variable struct {
	name, value string
	set         bool
}

func (r *Runtime) lookUp(name string) variable {
	value, set := r.env.LookupEnv(name)
	return variable{name, value, set}
}

// server returns the connection for a server's entry as it now resolves.
func (r *Runtime) server(name string) (hostfuncs.Server, error) {
	entry, ok := r.config.Servers[name]
	if !ok {
		return hostfuncs.Server{}, fault.New(fault.NotFound, "no server named %q is configured", name).
			WithHint("to add it, run: mcprt add NAME URL")
	}
	r.mu.Lock()
	last, known := r.resolved[name]
	r.mu.Unlock()
	if known && !slices.ContainsFunc(last.variables, func(v variable) bool { return r.lookUp(v.name) != v }) {
		return last.server, nil
	}

	var now resolution
	env := r.env
	env.LookupEnv = func(name string) (string, bool) {
		v := r.lookUp(name)
		now.variables = append(now.variables, v)
		return v.value, v.set
	}
	endpoint, err := entry.Resolve(env)
	if err != nil {
		return hostfuncs.Server{}, err
	}
	key := endpoint.Key()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clients[key] == nil {
		r.clients[key] = upstream.New(endpoint, r.upstream)
	}
	now.server = hostfuncs.Server{Client: r.clients[key], Filters: entry.Filters}
	r.resolved[name] = now
	return now.server, nil
}
