package runtime

import (
	"context"

	"github.com/mcprt/mcprt/internal/guests/skilldoc"
)

// A Skill tells an agent with a shell how to use an integration through the mcprt command.
type Skill struct {
	// Name is that of the skill's folder: the integration's, unless SKILL.md forbids that name.
	Name        string `json:"name"`
	Integration string `json:"integration"`
	// Description is one line, which may be a stranger's.
	Description string `json:"description"`
	// NotEnabled is what to tell the user when a call fails with that kind.
	NotEnabled string `json:"not_enabled"`
	// Markdown is the whole SKILL.md.
	Markdown string `json:"markdown"`
}

// Skills returns one for each integration that is neither hidden nor disabled. One that
// lacks credentials is included, so that the agent can tell the user how to connect it.
// One that is broken is left out, with a warning. No server is contacted.
func (r *Runtime) Skills(ctx context.Context) ([]Skill, error) {
	found, err := r.session.Skills(ctx)
	skills := make([]Skill, len(found))
	for i, skill := range found {
		skills[i] = Skill(skill)
	}
	return skills, public(err)
}

// SkillsPrompt returns a short section for a system prompt that introduces the
// skills, or "" if there are none.
func SkillsPrompt(skills []Skill) string {
	converted := make([]skilldoc.Skill, len(skills))
	for i, skill := range skills {
		converted[i] = skilldoc.Skill(skill)
	}
	return skilldoc.Prompt(converted)
}
