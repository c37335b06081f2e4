package main

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/manage/authoring"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/python"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) skillsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "skills",
		Short: "Print a prompt section that teaches an agent the enabled integrations",
		Long: `Print a prompt section that teaches an agent with a shell the enabled integrations.
They then add no tools to its prompt. No server is contacted.`,
		Example: `  mcprt skills >> AGENTS.md
  mcprt skills export ~/.agents/skills`,
		Args: unknownCommand,
		RunE: a.withSkills(func(listed []core.Integration, _ []string, skills []skilldoc.Skill) error {
			if a.json {
				return encodePartial(a.out, skills, leftOut(listed, skills))
			}
			a.out.text(skilldoc.Prompt(skills))
			if len(skills) == 0 {
				a.err.line("No integration is enabled. To see what to do next, run: mcprt list")
			}
			return nil
		}),
	}
	show := &cobra.Command{
		Use:               "show NAME",
		Short:             "Print one integration's SKILL.md",
		Example:           "  mcprt skills show linear",
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		RunE:              a.withSkills(a.showSkill),
	}
	export := &cobra.Command{
		Use:   "export DIR",
		Short: "Write a folder with a SKILL.md for each enabled integration",
		Long: `Write a folder with a SKILL.md for each enabled integration, and with a skill's
references, scripts and other files. Remove those of an earlier export that are no longer
enabled. A file that mcprt did not write, or wrote for another home or project, is left alone.

With --python, each SKILL.md teaches Python, and DIR gets a module for each integration and the
package mcprt. With DIR on PYTHONPATH, "import linear" then works.`,
		Example: `  mcprt skills export ~/.agents/skills
  mcprt skills export tools --python`,
		Args:    takes(1, 1),
		PreRunE: a.locate,
		RunE:    a.withSkills(a.exportSkills),
	}
	export.Flags().BoolVar(&a.python, "python", false, "also write Python modules, and teach those in place of the shell")
	cmd.AddCommand(show, export)
	return cmd
}

func (a *app) withSkills(use func(listed []core.Integration, args []string, skills []skilldoc.Skill) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return a.withSession(func(session *core.Session) error {
			listed := session.Integrations(cmd.Context())
			var skills []skilldoc.Skill
			var err error
			if a.python {
				skills, err = session.SkillsWith(cmd.Context(), pythonModules(listed).Guide)
			} else {
				skills, err = session.Skills(cmd.Context())
			}
			if err != nil {
				return err
			}
			return use(listed, args, skills)
		})
	}
}

// leftOut says why each of the integrations that should have a skill has none.
func leftOut(integrations []core.Integration, skills []skilldoc.Skill) (problems []*fault.Error) {
	for _, in := range integrations {
		hasSkill := slices.ContainsFunc(skills, func(skill skilldoc.Skill) bool { return skill.Integration == in.Name })
		switch {
		case hasSkill || in.Hidden || in.Status == "disabled":
		case in.Status == "error":
			problems = append(problems, fault.In(in.Problem, "leaving out "+in.Name))
		default:
			problems = append(problems, fault.New(fault.Config, "leaving out %s: its module cannot be used", in.Name).WithHint("to see why, run: mcprt doctor %s", in.Name))
		}
	}
	return problems
}

func (a *app) showSkill(_ []core.Integration, args []string, skills []skilldoc.Skill) error {
	var names []string
	for _, skill := range skills {
		names = append(names, skill.Integration)
	}
	i := slices.Index(names, args[0])
	if i < 0 {
		return fault.New(fault.NotFound, "no enabled integration is named %q", args[0]).
			WithHint("%s", spell.Hint(args[0], names, "to see why, run: mcprt list"))
	}
	a.print(skills[i], skills[i].Markdown)
	return nil
}

func (a *app) exportSkills(listed []core.Integration, args []string, skills []skilldoc.Skill) error {
	places := a.target.Places
	if authoring.HoldsModules(args[0], places) {
		return fault.New(fault.Usage, "%s is where mcprt looks for modules, and it would read the export back as their own words", args[0]).
			WithHint("name your agent's folder, such as ~/.agents/skills")
	}
	from := skilldoc.Origin{Home: places.Home, Project: places.Project, Extras: map[string][]skilldoc.Extra{}}
	var problems []*fault.Error
	folders, _ := places.FoldersInUse() // the session has warned of a project that is not trusted
	for _, in := range listed {
		// Source says where the server is configured. A skill of the project's may use a server of the home's.
		if in.Source == string(config.Project) || places.Project != "" && strings.HasPrefix(in.Guest, places.Project+string(filepath.Separator)) {
			from.Local = append(from.Local, in.Name)
		}
		if slices.ContainsFunc(skills, func(skill skilldoc.Skill) bool { return skill.Integration == in.Name }) {
			extras, lost := authoring.ExtrasToExport(in, folders)
			from.Extras[in.Name], problems = extras, append(problems, lost...)
		}
	}
	if a.python {
		from.Python = pythonModules(listed).Export(a.pythonOrigin(args[0]))
		problems = append(problems, python.DropImportable(from.Extras)...)
	}
	for _, problem := range problems {
		a.warn(problem)
	}
	done, err := skilldoc.Export(args[0], skills, from)
	if err != nil {
		return err
	}
	for _, path := range done.Kept {
		reason := "mcprt did not write it"
		if owner := done.Owners[path]; owner != "" {
			reason = "it was exported for " + terminal.Line(fault.Excerpt(owner, 300))
		}
		a.warn(fault.New(fault.Config, "%s is left as it is, since %s", path, reason).WithHint("remove it to have it replaced, or export to another folder"))
	}
	if a.json {
		a.out.encode(struct {
			skilldoc.Exported
			Problems []*fault.Error `json:"problems,omitempty"`
		}{done, append(leftOut(listed, skills), problems...)})
		return nil
	}
	for _, path := range done.Written {
		a.out.printf("Wrote %s\n", phrase.Path(path))
	}
	for _, path := range done.Removed {
		a.out.printf("Removed %s\n", phrase.Path(path))
	}
	if a.python {
		a.out.printf("To import these modules, add %s to PYTHONPATH.\n", phrase.Path(args[0]))
	} else if len(skills) == 0 {
		a.err.line("No integration is enabled. To see what to do next, run: mcprt list")
	}
	return nil
}
