// Package notion is the guest for Notion's MCP server.
package notion

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	guest "github.com/mcprt/mcprt/guest-sdk"
)

const (
	searchTool = "notion-search"
	fetchTool  = "notion-fetch"

	defaultHits = 5
	mostHits    = 25 // the most that notion-search allows
)

// Integration adds search_and_fetch. The generic guest passes the server's tools through.
var Integration = guest.Integration{
	Name:        "notion",
	Description: "Pages and databases in Notion.",
	Operations: []guest.Operation{{
		Name: "search_and_fetch",
		Description: "Search, and fetch the pages that were found.\n" +
			"Takes any argument of notion-search. Each hit gains a page, or an error if it could not be fetched.",
		InputSchema: guest.JSON(`{"type":"object","required":["query"],"properties":{"query":{"type":"string"},` +
			`"page_size":{"type":"integer","minimum":1,"maximum":25,"default":5,"description":"How many hits to fetch."}}}`),
		Extends: searchTool,
		Run:     searchAndFetch,
	}},
}

func searchAndFetch(req *guest.Request) (guest.Output, error) {
	count := int64(defaultHits)
	if given := req.Arguments.Get("page_size"); given != nil {
		if count, _ = given.Int(); count < 1 || count > mostHits {
			return guest.Output{}, &guest.Error{Kind: guest.InvalidArguments, Message: "page_size must be from 1 to 25"}
		}
	}
	var retry retrier
	search := retry.callAll(guest.Call{Tool: searchTool, Arguments: req.Arguments.With("page_size", guest.Int(count))})[0]
	if search.Err != nil {
		return guest.Output{}, search.Err
	}
	answer := search.Result.Extract(searchTool)
	found := answer.JSON.Get("results")
	if found == nil || found[0] != '[' {
		return guest.Output{}, errors.New(`notion-search returned no "results" array; call it directly to see what it sends`)
	}
	var out guest.Output
	for _, note := range answer.Notes {
		out.Notes = append(out.Notes, searchTool+" says: "+note)
	}
	hits := slices.Collect(found.Elements())
	fetches := make([]guest.Call, min(len(hits), int(count)))
	if len(fetches) < len(hits) { // they stay, or a cursor in the answer would skip them
		out.Notes = append(out.Notes, "Fetched only the first "+strconv.Itoa(len(fetches))+" of "+strconv.Itoa(len(hits))+" hits.")
	}
	for i := range fetches {
		fetches[i] = guest.Call{Tool: fetchTool, Arguments: guest.Object(guest.Member{Name: "id", Value: hits[i].Get("id")})}
	}
	outcomes, failures := retry.callAll(fetches...), 0
	for i, fetch := range outcomes {
		failure, failed := errors.AsType[*guest.Error](fetch.Err)
		if !failed {
			hits[i] = withPage(hits[i], fetch.Result.Extract(fetchTool))
			continue
		}
		failures++
		out.Notes = append(out.Notes, "Could not fetch "+hits[i].Get("id").Text()+": "+failure.Message)
		hits[i] = withMember(hits[i], "error", guest.Object(
			guest.Member{Name: "kind", Value: guest.Quote(string(failure.Kind))},
			guest.Member{Name: "message", Value: guest.Quote(failure.Message)}))
	}
	if failures > 0 && failures == len(fetches) {
		failure, _ := errors.AsType[*guest.Error](outcomes[0].Err)
		failure.Message += " (the search worked, but no hit could be fetched; call " + searchTool + " for its answer)"
		return guest.Output{}, failure
	}
	// The results come last, so that a notice is not lost with the end of a long result.
	out.JSON = answer.JSON.With("results", guest.Array(hits...))
	return out, nil
}

// withPage adds a fetched page to its hit, with any text that came beside it.
func withPage(hit guest.JSON, page guest.Output) guest.JSON {
	if len(page.Notes) > 0 {
		hit = withMember(hit, "notes", guest.Quote(strings.Join(page.Notes, "\n")))
	}
	if page.JSON == nil {
		return withMember(hit, "page", guest.Quote(page.Text))
	}
	return withMember(hit, "page", page.JSON)
}

// withMember adds a member to a hit. The hit's own member of that name becomes search_NAME.
func withMember(hit guest.JSON, name string, value guest.JSON) guest.JSON {
	if hit[0] != '{' {
		hit = guest.Object(guest.Member{Name: "hit", Value: hit})
	}
	if own := hit.Get(name); own != nil {
		hit = withMember(hit, "search_"+name, own)
	}
	return hit.With(name, value)
}
