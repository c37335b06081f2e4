// Package linear is the guest for Linear's MCP server.
package linear

import (
	"errors"
	"strconv"

	guest "github.com/mcprt/mcprt/guest-sdk"
)

const (
	defaultMax = 1000
	highestMax = 10_000
	pageSize   = 250 // the most that list_issues allows
	// enoughBytes ends a listing early, so that it fits the host's limit of 32 MiB.
	enoughBytes = 24 << 20
)

// Integration passes the server's tools through, and adds list_all_issues.
var Integration = guest.Integration{
	Name:        "linear",
	Description: "Issues, projects and teams in Linear.",
	Handles:     []string{"*"},
	Operations: []guest.Operation{{
		Name: "list_all_issues",
		Description: "List the issues that match, across pages, up to max.\n" +
			"Takes any filter of list_issues. If hasNextPage is true, pass cursor back to go on.",
		InputSchema: guest.JSON(`{"type":"object","properties":{` +
			`"team":{"type":"string"},"state":{"type":"string"},"assignee":{"type":"string"},"query":{"type":"string"},` +
			`"max":{"type":"integer","minimum":1,"maximum":10000,"default":1000,"description":"The most issues to return."},` +
			`"cursor":{"type":"string","description":"Where an earlier listing stopped."}}}`),
		Extends: "list_issues",
		Run:     listAllIssues,
	}},
}

func listAllIssues(req *guest.Request) (guest.Output, error) {
	most, err := maxIssues(req.Arguments)
	if err != nil {
		return guest.Output{}, err
	}
	// Linear rejects keys that it does not know.
	filters, cursor := req.Arguments.With("max", nil), req.Arguments.Get("cursor")
	seen := map[string]bool{cursor.Text(): true}

	var issues []guest.JSON
	for size := 0; len(issues) < most && size < enoughBytes; {
		// Asking for no more than is wanted keeps the last cursor exact.
		limit := min(pageSize, most-len(issues))
		result, err := guest.CallTool(guest.Call{
			Tool: "list_issues", Arguments: filters.With("limit", guest.Int(int64(limit))).With("cursor", cursor),
		})
		if failure, ok := errors.AsType[*guest.Error](err); ok && len(issues) > 0 {
			failure.Message += " (after " + strconv.Itoa(len(issues)) + " issues, at cursor " + string(cursor) + ")"
		}
		if err != nil {
			return guest.Output{}, err
		}
		value := result.Value()
		page, err := readPage(value)
		if err != nil {
			return guest.Output{}, err
		}
		issues, cursor, size = append(issues, page.issues...), page.cursor, size+len(value)
		switch {
		case len(issues) > most: // the server ignored the limit, so its cursor would skip some
			return listing(issues[:most], true, nil), nil
		case !page.more:
			return listing(issues, false, nil), nil
		case cursor.Text() == "" || seen[cursor.Text()]:
			return guest.Output{}, &guest.Error{Kind: guest.ToolError, Message: "list_issues says there are more issues, but its cursor does not advance"}
		}
		seen[cursor.Text()] = true
	}
	return listing(issues, true, cursor), nil
}

func maxIssues(arguments guest.JSON) (int, error) {
	if arguments.Get("limit") != nil {
		return 0, &guest.Error{Kind: guest.InvalidArguments, Message: "list_all_issues takes max, not limit"}
	}
	if arguments.Get("max") == nil {
		return defaultMax, nil
	}
	most, _ := arguments.Get("max").Int()
	if most < 1 || most > highestMax {
		return 0, &guest.Error{Kind: guest.InvalidArguments, Message: "max must be from 1 to " + strconv.Itoa(highestMax)}
	}
	return int(most), nil
}

type page struct {
	issues []guest.JSON
	more   bool
	cursor guest.JSON
}

func readPage(value guest.JSON) (page, error) {
	var p page
	found := false
	for name, field := range value.Members() {
		switch name {
		case "issues":
			found = field[0] == '['
			for issue := range field.Elements() {
				p.issues = append(p.issues, issue)
			}
		case "hasNextPage":
			p.more = field.Bool()
		case "cursor":
			p.cursor = field
		}
	}
	if !found {
		return p, &guest.Error{Kind: guest.ToolError, Message: `list_issues returned no "issues" array; call it directly to see what it sends`}
	}
	return p, nil
}

func listing(issues []guest.JSON, more bool, cursor guest.JSON) guest.Output {
	out := guest.Output{JSON: guest.Object(
		guest.Member{Name: "issues", Value: guest.Array(issues...)},
		guest.Member{Name: "hasNextPage", Value: guest.Bool(more)},
		guest.Member{Name: "cursor", Value: cursor},
	)}
	if more {
		next := "pass cursor to go on."
		if cursor == nil {
			next = "raise max to get them."
		}
		out.Notes = []string{"Stopped at " + strconv.Itoa(len(issues)) + " issues, and there are more: " + next}
	}
	return out
}
