package core

import (
	"context"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
)

// This file finds the integration for a request that names only a URI or a prompt of the whole set.

// readTool is the tool by which a model follows a link. Its name has no __, so no integration's tool has it.
const readTool = "read_resource"

func readToolDefinition() Tool {
	return ownTool(readTool, "Read a resource, such as the target of a resource_link in a tool's result.",
		`{"type":"object","properties":{"uri":{"type":"string","description":"The URI, exactly as it was given."}},"required":["uri"]}`, true)
}

// isReadTool is true even where the tool was not offered. That does no harm, since each read is decided.
func (s *Session) isReadTool(name string) bool { return name == readTool && !s.codeMode }

// offersReading reports whether a listed server has resources that the session may read, or has given a link to one.
func (c *Call) offersReading(members []*member) bool {
	return slices.ContainsFunc(members, func(m *member) bool {
		return (m.listed.About.HasResources || c.session.givesLinks(m.name)) && c.session.restrictions.AllowWhole(m.name)
	})
}

// route returns the request as its integration knows it.
func (c *Call) route(ctx context.Context, req Request) (_ Request, err error) {
	if req.Method == CallTool && req.Integration == "" && c.session.isReadTool(req.Name) {
		req.Method, req.Name, req.Arguments = ReadResource, rawjson.Text(rawjson.At(req.Arguments, "uri")), nil
		if req.Name == "" {
			return req, fault.New(fault.InvalidArguments, "%s takes a uri", readTool)
		}
	}
	switch {
	case req.Method.NamesResource():
		c.askedURI = req.Name
		req.Integration, req.Name, err = c.routeURI(ctx, req)
	case req.Integration == "" && (req.Method == GetPrompt || req.Method == CompletePrompt):
		req.Integration, req.Name, err = c.routePrompt(req.Name)
	default:
		return req, nil
	}
	if req.Relay != nil {
		req.Relay.Server, req.Relay.Name = req.Integration, req.Name
	}
	return req, err
}

func (c *Call) routePrompt(name string) (integration, own string, _ error) {
	for _, integration := range slices.Backward(c.memberNames()) { // so a_ comes before a
		if own, ok := strings.CutPrefix(name, integration+promptSeparator); ok {
			return integration, own, nil
		}
	}
	return "", name, fault.New(fault.NotFound, "there is no prompt named %q", fault.Excerpt(name, 100))
}

// routeURI takes a server's own URI too, as one that is quoted in text will be. It sends that to no
// server on trial, since the URI may be private, and any server could answer for it.
func (c *Call) routeURI(ctx context.Context, req Request) (integration, own string, _ error) {
	switch named, own := unqualify(req.Name); {
	case named != "" && (req.Integration == "" || req.Integration == named):
		return named, own, nil
	case req.Integration != "":
		return req.Integration, req.Name, nil
	}
	c.replyTo.Via = req.Via
	candidates := c.likeliestHolders(ctx, req.Name)
	uri := fault.Excerpt(req.Name, 200)
	switch len(candidates) {
	case 0:
		return "", req.Name, fault.New(fault.NotFound, "no server is known to have %s", uri).WithHint("name the integration that gave it, as in %s", qualify("NAME", uri))
	case 1:
		return candidates[0], req.Name, nil
	}
	return "", req.Name, fault.New(fault.NotFound, "several servers may have %s", uri).
		WithHint("name one, as in %s or %s", qualify(candidates[0], uri), qualify(candidates[1], uri))
}

// A uriClaim is a server's reason to be sent a URI. A greater one is better.
type uriClaim int

const (
	usesScheme uriClaim = iota + 1
	hasTemplate
	gaveIt
	listsIt
)

// likeliestHolders returns the integrations that have the best claim to a URI.
func (c *Call) likeliestHolders(ctx context.Context, uri string) (likeliest []string) {
	servers := slices.DeleteFunc(c.members(ctx, nil), func(m *member) bool { return m.call.integration == nil || m.call.integration.server == nil })
	isOnlyServer, giver := len(servers) == 1, c.session.giver(uri)
	claims := map[string]uriClaim{}
	servers = slices.DeleteFunc(servers, func(m *member) bool { return !c.session.restrictions.Reach(m.name) })
	for _, m := range servers {
		about, known := m.call.declared(ctx, m.call.integration)
		switch {
		case isOnlyServer && !isWeb(uri), m.name == giver && about.HasResources:
			return []string{m.name}
		case m.name == giver: // it may only have quoted what another server lists
			claims[m.name] = gaveIt
		case known && !about.HasResources, isWeb(uri):
		case strings.HasPrefix(uri, m.name+":"), strings.HasPrefix(uri, upstream.AppScheme):
			claims[m.name] = usesScheme
		}
	}
	listed, best := c.listedKeys(ctx, ""), usesScheme
	for _, m := range servers {
		switch own := max(claims[m.name], claimOf(listed[m.name], uri)); {
		case own > best:
			best, likeliest = own, []string{m.name}
		case own == best:
			likeliest = append(likeliest, m.name)
		}
	}
	return likeliest
}

// claimOf returns the claim that a server's listed URIs and templates give it.
func claimOf(keys []string, uri string) (best uriClaim) {
	scheme, _, _ := strings.Cut(uri, ":")
	for _, key := range keys {
		switch start, _, isTemplate := strings.Cut(key, "{"); {
		case key == uri:
			return listsIt
		case !strings.HasPrefix(start, scheme+":"):
		case isTemplate && strings.HasPrefix(uri, start):
			best = hasTemplate
		case !isWeb(uri):
			best = max(best, usesScheme)
		}
	}
	return best
}

// listedKeys returns, by integration, the URIs and the templates that can be had from the start of
// its server's lists. It asks one integration, or all if only is "".
func (c *Call) listedKeys(ctx context.Context, only string) map[string][]string {
	const mostPages = 10
	keys, lister := map[string][]string{}, c.part(c.config)
	lister.replyTo.Progress, lister.replyTo.Relay, lister.replyTo.TaskBegan = nil, nil, nil // those are for the request itself
	for _, method := range []Method{ListResources, ListTemplates} {
		var cursors map[string]string
		for range mostPages {
			members := slices.DeleteFunc(lister.wholeMembers(ctx), func(m *member) bool { return only != "" && m.name != only })
			members, next, err := lister.listMembers(ctx, members, method, cursors)
			for _, m := range members {
				for _, item := range m.listed.Page.Items {
					keys[m.name] = append(keys[m.name], item.Key)
				}
			}
			if cursors = next; err != nil || len(next) == 0 {
				break
			}
		}
	}
	return keys
}
