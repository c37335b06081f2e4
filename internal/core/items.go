package core

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file lists resources, templates and prompts.

// listItems returns one page of an integration's list, or else all of it.
func (c *Call) listItems(ctx context.Context, asked host.Request, onePage bool) (Result, error) {
	const maxPages = 1000
	server := c.integration.server
	if server == nil {
		return Result{}, nil
	}
	all, err := c.gate.Do(ctx, asked)
	size := 0
	for cursors := map[string]bool{}; err == nil && !onePage && all.Page.Next != ""; {
		asked.Cursor = all.Page.Next
		switch {
		case cursors[asked.Cursor]:
			return Result{}, endlessList(asked.Server)
		case len(cursors) == maxPages || size > int(server.MaxMessageSize):
			return Result{}, fault.New(fault.Limit, "%s: the list is over %d pages, or the max_message_size of %s", asked.Server, maxPages, server.MaxMessageSize).
				WithHint("use a tool of the server's that searches, and read by URI")
		}
		cursors[asked.Cursor] = true
		var more Result
		more, err = c.gate.Do(ctx, asked)
		all.Page.Items, all.Page.Next = append(all.Page.Items, more.Page.Items...), more.Page.Next
		for _, item := range more.Page.Items {
			size += len(item.Definition)
		}
	}
	return all, err
}

// ResourcesAndTemplates returns a list of an integration's resources, and then its templates.
func (s *Session) ResourcesAndTemplates(ctx context.Context, integration string) (Result, error) {
	listed, err := s.Do(ctx, Request{Method: ListResources, Integration: integration})
	if err != nil {
		return Result{}, err
	}
	templates, err := s.Do(ctx, Request{Method: ListTemplates, Integration: integration})
	listed.Page.Items = append(listed.Page.Items, templates.Page.Items...)
	return listed, err
}

func endlessList(server string) error {
	return fault.New(fault.Protocol, "%s: the list never ends: the server's cursor does not advance", server)
}

// promptSeparator stands between an integration's name and its prompt's, as it does in a tool's name.
const promptSeparator = "__"

// ListPage returns a page of the resources, the templates or the prompts of all the session's
// integrations, under names that no two integrations share. It has a page of each server's list, and
// next is "" once all have ended. The first page leaves out a server that fails.
func (s *Session) ListPage(ctx context.Context, method host.Method, cursor string, via ...string) (definitions []json.RawMessage, next string, _ error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return nil, "", err
	}
	defer end()
	c.replyTo.Via = via
	var cursors map[string]string
	if cursor != "" {
		encoded, err := base64.RawURLEncoding.DecodeString(cursor)
		if err != nil || json.Unmarshal(encoded, &cursors) != nil || len(cursors) == 0 {
			return nil, "", fault.New(fault.InvalidArguments, "the cursor is not one that this list gave")
		}
	}
	members, cursors, err := c.listMembers(ctx, c.wholeMembers(ctx), method, cursors)
	if err != nil {
		return nil, "", err
	}
	if cursor == "" && method != ListTemplates {
		c.warnOfClosedLists(ctx, method)
	}
	list, _ := method.List()
	for _, m := range members {
		rename := func(name string, _ uriRole) string { return m.name + promptSeparator + name }
		if method != ListPrompts {
			rename = c.publicURIs(ctx, m.name)
		}
		for _, item := range m.listed.Page.Items {
			fields, _ := rawjson.Parse(item.Definition)
			definitions = append(definitions, fields.With(list.Key, rawjson.String(rename(item.Key, asListed))).JSON())
		}
	}
	if len(cursors) > 0 {
		encoded, _ := json.Marshal(cursors) // strings always encode
		next = base64.RawURLEncoding.EncodeToString(encoded)
	}
	return definitions, next, nil
}

// warnOfClosedLists says, once for each, which servers' resources or prompts are left out because their tools are narrowed.
func (c *Call) warnOfClosedLists(ctx context.Context, method host.Method) {
	restrictions := c.session.restrictions
	for _, m := range c.members(ctx, restrictions) {
		about, _ := m.call.declared(ctx, m.call.integration)
		has, key := about.HasResources, "resources"
		if method == ListPrompts {
			has, key = about.HasPrompts, "prompts"
		}
		if !has {
			continue
		}
		if !restrictions.AllowWhole(m.name) {
			c.warnOnce(fault.New(fault.Denied, "leaving out the %s of %s, because the caller may not use all of its tools", key, m.name).
				WithHint("to offer them, have %s__* in the caller's allow, and none of its tools in deny", m.name))
		} else if err := m.call.integration.server.Filters.CheckList(m.name, key); err != nil {
			c.warnOnce(err)
		}
	}
}

// listMembers has each member list its first page, or else each that has a cursor list the page there.
// It returns the cursors of the members that have more.
func (c *Call) listMembers(ctx context.Context, members []*member, method host.Method, cursors map[string]string) (_ []*member, next map[string]string, _ error) {
	s := c.session
	if cursors != nil {
		s, members = s.Lenient(forever), slices.DeleteFunc(members, func(m *member) bool { return cursors[m.name] == "" })
	}
	for _, m := range members {
		m.request = Request{Method: method, Integration: m.name, onePage: true, cursor: cursors[m.name]}
		m.required = cursors != nil // a list that is cut short must not pass for whole
	}
	err := s.listAll(ctx, members)
	next = map[string]string{}
	for _, m := range members {
		if more := m.listed.Page.Next; more != "" && more == m.request.cursor {
			c.warnOnce(endlessList(m.name)) // the other servers' lists go on
		} else if more != "" {
			next[m.name] = more
		}
	}
	return members, next, err
}

// wholeMembers returns the members that have a server, whose resources and prompts the session may use.
func (c *Call) wholeMembers(ctx context.Context) []*member {
	return slices.DeleteFunc(c.members(ctx, c.session.restrictions), func(m *member) bool {
		in := m.call.integration
		return in == nil || in.server == nil || !c.session.restrictions.AllowWhole(m.name)
	})
}
