package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/doctor"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor [NAME]...",
		Short: "Check the config, the files, the logins, each server and each skill",
		Long: `Check the config, the files, the logins, each server and each skill, and name
the fix for what is wrong. It starts or contacts every enabled server, or those
that you name, and lists its tools. It calls none, and opens no browser. The
exit code is that of the first error; warnings leave it at 0.`,
		Example: `  mcprt doctor
  mcprt doctor linear notes --json`,
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return a.complete(false)(cmd, nil, prefix)
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			opts := a.options()
			if !a.verbose { // its warnings would only repeat findings
				opts.Logger = nil
			}
			if a.err.terminal {
				a.err.show("mcprt: checking")
			}
			findings, err := examine(cmd.Context(), opts, names)
			if a.err.show(""); err != nil {
				return err
			}
			return a.reportFindings(findings)
		},
	}
}

// An examination is what the checks have to go on.
type examination struct {
	places   project.Places
	extra    string          // the file of --config, or ""
	folders  []config.Folder // those in use
	trustErr error           // why the project is not among them, or nil
	// config is empty if configErr says why it could not be read.
	config    *config.Config
	configErr error
}

// setupChecks are those that belong to no integration, in the order of the report.
// They run even if the config does not parse.
var setupChecks = []func(*examination, context.Context) []doctor.Finding{
	(*examination).checkConfig,
	(*examination).checkProject,
	(*examination).checkFiles,
	(*examination).checkAudit,
	(*examination).checkLogins,
	(*examination).checkSkillFolders,
	(*examination).checkEngine,
	(*examination).checkDaemon,
}

// examine runs the checks. With names it looks at those integrations, and reports no
// more of the setup than its failures.
func examine(ctx context.Context, opts core.Options, names []string) ([]doctor.Finding, error) {
	places, err := project.Locate(opts.Home, opts.WorkDir)
	if err != nil {
		return nil, err
	}
	e := &examination{places: places, extra: opts.ConfigFile}
	e.folders, e.trustErr = foldersInUse(places)
	if e.config, e.configErr = config.Load(builtinServers(), e.folders, e.extra); e.configErr != nil {
		e.config = &config.Config{}
	}

	var findings []doctor.Finding
	for _, check := range setupChecks {
		findings = append(findings, check(e, ctx)...)
	}
	if len(names) > 0 {
		findings = slices.DeleteFunc(findings, func(f doctor.Finding) bool { return f.Status != doctor.Failed })
	}
	if e.configErr != nil {
		return append(findings, doctor.Subject{Check: "connection"}.Skipped("no server or skill is checked until the config can be read", "")), nil
	}
	opened, err := core.Open(opts)
	if err != nil {
		return append(findings, doctor.Subject{Check: "config"}.Fail(err, "correct the config")), nil
	}
	more, err := e.checkIntegrations(ctx, opened.Session(), names, findings)
	if err := opened.Close(); err != nil {
		more = append(more, doctor.Subject{Check: "credentials"}.Fail(err, "run mcprt doctor again"))
	}
	if ctx.Err() != nil {
		return nil, fault.Interrupted(ctx)
	}
	return append(findings, more...), err
}

// reportFindings prints the report, and returns an error of the first failure's kind.
func (a *app) reportFindings(findings []doctor.Finding) error {
	failures := slices.DeleteFunc(slices.Clone(findings), func(f doctor.Finding) bool { return f.Status != doctor.Failed })
	document, _ := rawjson.Marshal(struct { // it holds nothing that could fail
		OK       bool             `json:"ok"`
		Findings []doctor.Finding `json:"findings"`
	}{len(failures) == 0, findings})
	if !a.json {
		a.out.write(findingsTable(findings))
	}
	if len(failures) > 0 {
		failure := fault.New(failures[0].Kind, "%s failed", count(len(failures), "check"))
		failure.Result = document // which --json prints in place of the error
		return failure
	}
	if a.json {
		a.out.json(document)
	}
	return nil
}

func findingsTable(findings []doctor.Finding) string {
	subject := func(f doctor.Finding) string { return terminal.Line(f.Check + " " + f.Name) }
	const widest = 32
	columns := 0
	for _, f := range findings {
		columns = max(columns, min(len(subject(f)), widest))
	}
	var text strings.Builder
	// Later lines are indented, so that a server's words cannot pass for a finding.
	indent := "\n" + strings.Repeat(" ", len("warning  ")+columns+len("  "))
	for _, f := range findings {
		lines := strings.TrimRight(strings.TrimPrefix(f.Message, f.Name+": "), "\r\n")
		if f.Hint != "" {
			lines += "\nfix: " + f.Hint
		}
		fmt.Fprintf(&text, "%-7s  %-*s  %s\n", f.Status, columns, subject(f), strings.ReplaceAll(terminal.Escape(lines), "\n", indent))
	}
	return text.String()
}
