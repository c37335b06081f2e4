package core

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/rules"
)

// Skills returns a SKILL.md for each integration that is neither hidden nor disabled. An
// integration that is broken is left out, with a warning. No server is contacted.
func (s *Session) Skills(ctx context.Context) ([]skilldoc.Skill, error) {
	generic, _ := skilldoc.Parse(integrations.Doc("generic")) // a test reads each built-in document
	return s.SkillsWith(ctx, func(string) skilldoc.Doc { return generic })
}

// SkillsWith is [Session.Skills] for an agent that has no shell. generic returns the document
// that teaches that agent to call an integration.
func (s *Session) SkillsWith(ctx context.Context, generic func(integration string) skilldoc.Doc) ([]skilldoc.Skill, error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	all := []skilldoc.Skill{}
	for _, m := range c.members(ctx, nil) {
		if listed := m.call.describe(ctx, m.call.integration); listed.Status == "error" {
			s.warn(fault.In(listed.Problem, "leaving out "+m.name))
			continue
		}
		own, servers, err := m.call.document(ctx)
		if ctx.Err() != nil {
			return nil, fault.Interrupted(ctx)
		} else if err != nil {
			s.warn(fault.Wrap(err, fault.Config, "leaving out "+m.name))
			continue
		}
		all = append(all, skilldoc.Compose(m.name, own, generic(m.name), m.call.lastAbout(ctx, m.call.integration).Instructions, c.adviceOnCredentials(m.name, servers)))
	}
	return all, nil
}

// document returns what the call's integration says of itself, and the servers that it uses.
func (c *Call) document(ctx context.Context) (doc skilldoc.Doc, servers []string, err error) {
	in := c.integration
	servers = []string{in.name}
	if in.skill != nil {
		defer c.releaseGuest()
		if err := c.loadGuest(ctx); err != nil {
			return doc, nil, c.explain(err)
		}
		data, err := in.skill.Doc(in.folder.Read)
		if err := in.checkPin(config.Pin{SHA256: c.guest.SHA256, DocSHA256: skills.DocDigest(data, err)}); err != nil { // these are the bytes that an agent gets
			return doc, nil, c.explain(err)
		}
		if err == nil {
			doc, err = skilldoc.Parse(data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			c.session.warn(fault.Wrap(err, fault.Config, "ignoring the SKILL.md of "+in.name).WithHint("save it as UTF-8, within %s", skilldoc.MaxSize))
		}
		doc.Description = cmp.Or(doc.Description, c.manifest.Description)
		servers = append(servers, slices.Sorted(maps.Keys(rules.Without(in.entry.Grant.Access, in.name).Servers))...)
	} else if in.isService {
		doc, _ = skilldoc.Parse(integrations.Doc(in.name))
	}
	if in.server != nil {
		doc.Description = cmp.Or(in.server.Description, doc.Description)
	}
	return doc, servers, nil
}

func (c *Call) adviceOnCredentials(integration string, servers []string) string {
	var advice []string
	for _, name := range servers {
		if server := c.config.Servers[name]; server != nil && server.HowToEnable() != "" {
			if name != integration {
				advice = append(advice, "If it names "+name+", ask the user to "+server.HowToEnable()+".")
			} else {
				advice = append(advice, "Ask the user to "+server.HowToEnable()+".")
			}
		}
	}
	return cmp.Or(strings.Join(advice, " "), "Give the user the error's hint.")
}
