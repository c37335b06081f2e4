package core

import (
	"context"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file finds the integration for a request that names only a URI or a prompt of the whole set.

// readTool is the tool by which a model follows a link. Its name has no __, so no integration's tool has it.
const readTool = "read_resource"

func readToolDefinition() Tool {
	return ownTool(readTool, "Read a resource, such as the target of a resource_link in a tool's result.",
		`{"type":"object","properties":{"uri":{"type":"string","description":"The URI, exactly as it was given."}},"required":["uri"]}`, true)
}

// offersReading reports whether a listing has found resources that the session may read.
func (s *Session) offersReading(members []*member) bool {
	return slices.ContainsFunc(members, func(m *member) bool { return m.listed.About.HasResources && s.restrictions.AllowWhole(m.name) })
}

// route returns the request as its integration knows it.
func (c *Call) route(ctx context.Context, req Request) (_ Request, err error) {
	if req.Method == CallTool && req.Integration == "" && req.Name == readTool && !c.session.codeMode {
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
	var candidates []string
	for _, m := range c.resourceHolders(ctx) {
		candidates = append(candidates, m.name)
	}
	if len(candidates) > 1 {
		c.replyTo.Via = req.Via
		candidates = c.likeliestHolders(ctx, req.Name)
	}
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

// likeliestHolders returns the integrations that list a URI. Failing that, it returns those with a template
// that starts like the URI, and failing that, those that use its scheme.
func (c *Call) likeliestHolders(ctx context.Context, uri string) (likeliest []string) {
	const sameScheme, inTemplate, listed = 1, 2, 3
	scheme, _, _ := strings.Cut(uri, ":")
	best := sameScheme
	for _, m := range slices.Concat(c.firstPages(ctx, ListResources), c.firstPages(ctx, ListTemplates)) {
		for _, item := range m.listed.Page.Items {
			fit := 0
			switch start, _, isTemplate := strings.Cut(item.Key, "{"); {
			case item.Key == uri:
				fit = listed
			case !strings.HasPrefix(start, scheme+":"):
			case isTemplate && strings.HasPrefix(uri, start):
				fit = inTemplate
			default:
				fit = sameScheme
			}
			if fit > best {
				best, likeliest = fit, nil
			}
			if fit == best && !slices.Contains(likeliest, m.name) {
				likeliest = append(likeliest, m.name)
			}
		}
	}
	return likeliest
}

// firstPages returns a member for each page that can be had from the start of each server's list.
func (c *Call) firstPages(ctx context.Context, method Method) (pages []*member) {
	const mostPages = 10
	var cursors map[string]string
	for range mostPages {
		members, next, err := c.listMembers(ctx, method, cursors)
		pages, cursors = append(pages, members...), next
		if err != nil || len(next) == 0 {
			break
		}
	}
	return pages
}
