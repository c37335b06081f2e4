package daemon

import (
	"context"
	"log/slog"
	"slices"
)

// A relay is a slog.Handler that hands on every record, in the form that crosses the
// socket. It takes every level, since even debug records say which servers a job uses.
type relay struct {
	to    func(context.Context, *record)
	attrs []slog.Attr
}

func (*relay) Enabled(context.Context, slog.Level) bool { return true }

func (h *relay) Handle(ctx context.Context, from slog.Record) error {
	r := &record{Level: from.Level, Message: from.Message}
	for _, a := range slices.AppendSeq(slices.Clip(h.attrs), from.Attrs) {
		if a.Key == "server" && r.server == "" {
			r.server = a.Value.String()
		}
		if a.Value.Kind() == slog.KindDuration && a.Value.Duration() != 0 {
			r.Attrs = append(r.Attrs, attr{Key: a.Key, Duration: a.Value.Duration()})
		} else {
			r.Attrs = append(r.Attrs, attr{Key: a.Key, Text: a.Value.String()})
		}
	}
	h.to(ctx, r)
	return nil
}

func (h *relay) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &relay{h.to, slices.Concat(h.attrs, attrs)}
}

// WithGroup does nothing, because the core logs no groups.
func (h *relay) WithGroup(string) slog.Handler { return h }

// logOwn takes a record from the caller's own workspace.
func (c *caller) logOwn(_ context.Context, r *record) {
	if r.server != "" {
		c.servers.Store(r.server, true)
	}
	c.log(r)
}

func (c *caller) log(r *record) {
	if r.Level >= c.LogLevel && !c.muted.Load() {
		c.offer(&event{Log: r})
	}
}

// route takes a record from the core, which all callers share. A record that names a
// server, such as a line of its stderr, goes to all who are using that server. Any
// other record is about compiling a guest, which any caller may be waiting for.
func (s *server) route(ctx context.Context, r *record) {
	if r.Level >= slog.LevelWarn {
		_ = s.log.Handler().Handle(ctx, r.restore())
	}
	for key := range s.callers.Range {
		c := key.(*caller)
		if _, uses := c.servers.Load(r.server); uses || r.server == "" {
			c.log(r)
		}
	}
}
