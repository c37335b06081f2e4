package runtime

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/policies"
)

// A Skill tells an agent with a shell how to use an integration through the mcprt
// command. It has these fields:
//
//	Name        string of its folder: the integration's, unless SKILL.md forbids that
//	Integration string
//	Description string one line, which may be a stranger's
//	NotEnabled  string what to tell the user when a call fails with that kind
//	Markdown    string the whole SKILL.md
type Skill = skilldoc.Skill

// Skills returns one for each integration that is neither hidden nor disabled. One that
// lacks credentials is included, so that the agent can tell the user how to connect it.
// One that is broken is left out, with a warning. No server is contacted.
func (r *Runtime) Skills(ctx context.Context) ([]Skill, error) {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	r = r.now()
	generic, _ := skilldoc.Parse(integrations.Doc("generic")) // a test reads each
	all := []Skill{}
	for _, listed := range r.Integrations() {
		in := r.find(listed.Name)
		if in == nil || listed.Hidden || listed.Status == "disabled" {
			continue
		} else if listed.Status == "error" {
			r.warn(fault.In(listed.Problem, "leaving out "+in.name))
			continue
		}
		own, servers, err := r.document(ctx, in)
		if ctx.Err() != nil {
			return nil, fault.Interrupted(ctx)
		} else if err != nil {
			r.warn(fault.Wrap(err, fault.Config, "leaving out "+in.name))
			continue
		}
		all = append(all, skilldoc.Compose(in.name, own, generic, r.adviceOnCredentials(in.name, servers)))
	}
	return all, nil
}

// SkillsPrompt returns a short section for a system prompt that introduces the
// skills, or "" if there are none.
func SkillsPrompt(skills []Skill) string { return skilldoc.Prompt(skills) }

// document returns what an integration says of itself, and the servers that it uses.
func (r *Runtime) document(ctx context.Context, in *integration) (doc skilldoc.Doc, servers []string, err error) {
	servers = []string{in.name}
	if in.skill != nil {
		v := &visit{integration: in, runtime: r}
		defer v.end()
		if err := v.loadUsable(ctx); err != nil {
			return doc, nil, v.explain(err)
		}
		data, err := in.skill.Doc(in.folder.Read)
		if err := v.checkDoc(skills.DocDigest(data, err)); err != nil { // these are the bytes that an agent gets
			return doc, nil, v.explain(err)
		}
		if err == nil {
			doc, err = skilldoc.Parse(data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			r.warn(fault.Wrap(err, fault.Config, "ignoring the SKILL.md of "+in.name).WithHint("save it as UTF-8, within %s", skilldoc.MaxSize))
		}
		doc.Description = cmp.Or(doc.Description, v.manifest.Description)
		servers = append(servers, slices.Sorted(maps.Keys(policies.Without(in.entry.Grant.Access, in.name).Servers))...)
	} else if in.service {
		doc, _ = skilldoc.Parse(integrations.Doc(in.name))
	}
	if in.server != nil {
		doc.Description = cmp.Or(in.server.Description, doc.Description)
	}
	return doc, servers, nil
}

func (r *Runtime) adviceOnCredentials(integration string, servers []string) string {
	var advice []string
	for _, name := range servers {
		if server := r.config.Servers[name]; server != nil && server.HowToEnable() != "" {
			if name != integration {
				advice = append(advice, "If it names "+name+", ask the user to "+server.HowToEnable()+".")
			} else {
				advice = append(advice, "Ask the user to "+server.HowToEnable()+".")
			}
		}
	}
	return cmp.Or(strings.Join(advice, " "), "Give the user the error's hint.")
}
