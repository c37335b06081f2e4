package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/doctor"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor [NAME]...",
		Short: "Check the config, the files, the logins, and each integration",
		Long: `Check the config, the files, the logins, and each integration, and name
the fix for what is wrong. It starts or contacts every enabled server, or those
that you name, and lists its tools. It opens no browser, and calls no tool but
a read-only one that lists a file server's folders. The exit code is that of
the first error; warnings leave it at 0.`,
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
			a.err.working("checking")
			findings, err := doctor.Examine(cmd.Context(), opts, names)
			a.err.show("")
			if err != nil {
				return err
			}
			return a.reportFindings(findings)
		},
	}
}

// reportFindings prints the report, and returns an error of the first failure's kind.
func (a *app) reportFindings(findings []doctor.Finding) error {
	failures := doctor.Failures(findings)
	document, _ := rawjson.Marshal(struct { // it holds nothing that could fail
		OK       bool             `json:"ok"`
		Findings []doctor.Finding `json:"findings"`
	}{len(failures) == 0, findings})
	if !a.json {
		a.out.write(findingsTable(findings))
	}
	if len(failures) > 0 {
		failure := fault.New(failures[0].Kind, "%s failed", phrase.Count(len(failures), "check"))
		failure.Result = document // --json prints this in place of the error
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
