package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
)

func (a *app) approvalsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "approvals",
		Short: "List the calls that wait for your yes",
		Long: `List the calls that needed your yes when you could not be asked, oldest first.
None of them was sent. Each waits for a day.`,
		Example: "  mcprt approvals\n  mcprt approvals --json",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withSession(func(session *core.Session) error {
				pending, err := session.Approvals(cmd.Context())
				if err != nil {
					return err
				} else if len(pending) == 0 && !a.json {
					a.err.line("No call is waiting.")
					return nil
				}
				var texts []string
				for _, request := range pending {
					texts = append(texts, approvalText(request))
				}
				a.print(pending, strings.Join(texts, "\n\n")+forPerson("\n\nTo answer, run: mcprt approve ID, or mcprt deny ID"))
				return nil
			})
		},
	}
}

func approvalText(request core.Approval) string {
	heading := fmt.Sprintf("%s, asked at %s\n", request.ID, request.Asked.Local().Format(time.DateTime))
	return strings.ReplaceAll(strings.ReplaceAll(heading+request.Message(), "\n\n", "\n"), "\n", "\n  ")
}

func (a *app) approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Let a call that waits be made once",
		Long: `Show a call that waits, and let its caller make exactly that call, once, within
an hour. This sends nothing: the caller must repeat the call.`,
		Example: "  mcprt approve k3v9qa2xbd",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.answer(cmd.Context(), args[0], true, func(request core.Approval) error {
				a.err.line(approvalText(request))
				return a.confirmInPerson(cmd.Context(), "Let it "+request.Action()+"?")
			})
		},
	}
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "approve without asking")
	return cmd
}

func (a *app) denyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "deny ID",
		Short:   "Refuse a call that waits, or take back an unused approval",
		Example: "  mcprt deny k3v9qa2xbd",
		Args:    takes(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.answer(cmd.Context(), args[0], false, nil) },
	}
}

func (a *app) answer(ctx context.Context, id string, approves bool, review func(core.Approval) error) error {
	return a.withSession(func(session *core.Session) error {
		request, err := session.Answer(ctx, strings.TrimSpace(id), approves, review)
		if err != nil {
			return err
		}
		text := "Denied " + request.ID + "."
		if approves {
			text = "Approved " + request.ID + ". Its caller can now make that call once, within an hour."
		}
		a.print(map[string]any{"id": request.ID, "approved": approves}, text)
		return nil
	})
}
