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
	// A page that would take the listing past mostBytes is left for the next call.
	enoughBytes = 24 << 20
	mostBytes   = 31 << 20
)

// Integration adds list_all_issues. The generic guest passes the server's tools through.
var Integration = guest.Integration{
	Name:        "linear",
	Description: "Issues, projects and teams in Linear.",
	Operations: []guest.Operation{{
		Name: "list_all_issues",
		Description: "List the issues that match, across pages, up to max.\n" +
			"Takes any filter of list_issues. If hasNextPage is true, pass cursor back to go on after all count issues. " +
			"If the result is truncated, do not: that would skip those you have not seen. Repeat the call with a lower max.",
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
	// Linear rejects keys that it does not know. Asking for no more than is wanted
	// keeps the last cursor exact.
	filters := req.Arguments.With("max", nil)
	upTo := func(wanted int) guest.JSON { return filters.With("limit", guest.Int(int64(min(pageSize, wanted)))) }
	pager := guest.Pager{Call: guest.Call{Tool: "list_issues", Arguments: upTo(most)}, Items: "issues", Next: "cursor", More: "hasNextPage"}

	var found listing
	for page, err := range pager.Pages() {
		if failure, ok := errors.AsType[*guest.Error](err); ok && len(found.issues) > 0 {
			count := strconv.Itoa(len(found.issues)) // a cursor would skip them, since an error returns none
			failure.Message += " (after " + count + " issues, which are not returned; repeat the call, or get those with max=" + count + ")"
		}
		if err != nil {
			return guest.Output{}, err
		}
		if len(found.issues) > 0 && found.size+len(page.Value) > mostBytes {
			break
		}
		found.add(page)
		if len(found.issues) > most { // the server ignored the limit, so its cursor would skip some
			found.issues, found.more, found.cursor = found.issues[:most], true, nil
		}
		if len(found.issues) == most || found.size >= enoughBytes {
			break
		}
		pager.Call.Arguments = upTo(most - len(found.issues))
	}
	return found.output(), nil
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
