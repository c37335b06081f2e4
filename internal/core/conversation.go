package core

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/flow"
)

// SessionVariable names a session that commands share.
const SessionVariable = "MCPRT_SESSION"

// A Conversation is the part of a session that changes: what its caller has read. The sessions
// that are derived from a session have its conversation, since their results reach the same model.
type Conversation struct {
	id string
	// name is the value of the SessionVariable, or "".
	name string
	flow *flow.Session
}

func newID() string { return strings.ToLower(rand.Text()[:8]) }

// NewConversation returns a conversation that has read nothing. The labels of its saved results go to the store.
func NewConversation(store *flow.Store) *Conversation {
	return &Conversation{id: newID(), flow: store.NewSession()}
}

// SharedConversation returns the conversation that every process with the store has under
// the key. It starts afresh once it has been idle for that long.
func SharedConversation(store *flow.Store, key string, idle time.Duration) *Conversation {
	return &Conversation{id: newID(), flow: store.SharedSession(key, idle)}
}

// WithID returns the conversation under an id for the audit log that other processes use too.
func (c *Conversation) WithID(id string) *Conversation {
	return &Conversation{id: id, name: c.name, flow: c.flow}
}

// NamedConversation returns the conversation that the session's environment names, or nil.
func (s *Session) NamedConversation() *Conversation {
	name, _ := s.workspace.env.LookupEnv(SessionVariable)
	if name == "" {
		return nil
	}
	return &Conversation{id: fault.Excerpt(name, maxClientName), name: name, flow: s.core.labels.SharedSession(name, flow.Retention)}
}

// maxClientName bounds what a caller calls itself and its session.
const maxClientName = 100

// In returns the session as one program has it in one conversation. client is the program's own
// name for itself, or "". The two sessions share their last offer.
func (s *Session) In(conversation *Conversation, client string) *Session {
	in := &Session{s.terms, s.offers}
	in.conversation, in.client = conversation, fault.Excerpt(client, maxClientName)
	return in
}

// Afresh returns the session in a new conversation.
func (s *Session) Afresh() *Session { return s.In(NewConversation(s.core.labels), s.client) }

// ForCommand returns the session of one command: the one that its environment names, or else a new one.
func (s *Session) ForCommand() *Session {
	conversation := s.NamedConversation()
	if conversation == nil {
		conversation = NewConversation(s.core.labels)
	}
	return s.In(conversation, "command")
}

// ForProgram returns the session of a program that may outlast this process: the one that its
// environment names, or else the one that every process has under the id.
func (s *Session) ForProgram(client, id string) *Session {
	conversation := s.NamedConversation()
	if conversation == nil {
		conversation = SharedConversation(s.core.labels, "program "+id, flow.Retention).WithID(fault.Excerpt(id, maxClientName))
	}
	return s.In(conversation, client)
}

// newCallID returns an id that no other process gives.
func (c *Core) newCallID() string { return c.id + "-" + strconv.FormatUint(c.lastCallID.Add(1), 10) }

// flow returns what the call's session has read, or nil while no server has a private label. A named
// session that has read private data stays checked under any config, as when its shell leaves a project.
func (c *Call) flow() *flow.Session {
	if c.config.checksFlow {
		return c.conversation.flow
	}
	if c.conversation.name != "" {
		if read, err := c.conversation.flow.Labels(context.Background()); err != nil || read.Private != "" {
			return c.conversation.flow
		}
	}
	return nil
}

// labelSaved gives a saved result the session's labels. name is its id or its path. If that fails, it counts as having both.
func (c *Call) labelSaved(ctx context.Context, name string) {
	if read := c.flow(); read != nil {
		if err := read.Saved(ctx, name); err != nil {
			c.session.warn(err)
		}
	}
}

// readSaved gives the session the labels of a saved result.
func (c *Call) readSaved(ctx context.Context, name string) error {
	if read := c.flow(); read != nil {
		return read.Load(ctx, name)
	}
	return nil
}

// ReadSaved must succeed before a front end shows the session's caller any of a saved result.
func (s *Session) ReadSaved(ctx context.Context, id string) error {
	return s.newCall().readSaved(ctx, id)
}
