// Command digest is an integration that reads two servers. Its one operation
// turns many issues and pages into an answer short enough for a model's context.
package main

import (
	"fmt"

	guest "github.com/mcprt/mcprt/guest-sdk"
	"github.com/mcprt/mcprt/guest-sdk/typed"
)

const (
	shown      = 3    // of issues, and of pages
	mostIssues = 1000 // that are counted
)

func init() {
	guest.Register(guest.Integration{
		Name:        "digest",
		Description: "What Linear and Notion hold on a topic.",
		Operations:  []guest.Operation{typed.Operation("topic", "Count the issues on a topic, and name the first issues and pages.", topic)},
		Servers:     map[string][]string{"linear": {"list_issues"}, "notion": {"notion-search"}},
	})
}

func main() {}

type input struct {
	Query string `json:"query" jsonschema:"The words to look for."`
	Team  string `json:"team,omitempty" jsonschema:"Count only this team's issues."`
}

type digest struct {
	IssueCount int `json:"issue_count"`
	// More is true if counting stopped before the end.
	More   bool    `json:"more,omitempty"`
	Issues []entry `json:"issues"`
	Pages  []entry `json:"pages"`
}

// An entry is all that is kept of an issue or a page.
type entry struct {
	ID    string `json:"id"`
	Title string `json:"title,omitempty"`
	URL   string `json:"url,omitempty"`
}

func topic(_ *guest.Request, in input) (*digest, error) {
	// Notion searches while Linear is paged through.
	search, err := guest.Start(guest.Call{Server: "notion", Tool: "notion-search", Arguments: guest.Object(
		guest.Member{Name: "query", Value: guest.Quote(in.Query)},
		guest.Member{Name: "page_size", Value: guest.Int(shown)},
	)})
	if err != nil {
		return nil, fmt.Errorf("searching Notion: %w", err)
	}
	d := &digest{Issues: []entry{}, Pages: []entry{}}
	if err := d.addIssues(in); err != nil {
		return nil, fmt.Errorf("listing Linear's issues: %w", err)
	}
	if err := d.addPages(search); err != nil {
		return nil, fmt.Errorf("searching Notion: %w", err)
	}
	return d, nil
}

func (d *digest) addIssues(filter input) error {
	arguments, err := typed.Encode(filter)
	if err != nil {
		return err
	}
	pager := guest.Pager{
		Call:  guest.Call{Server: "linear", Tool: "list_issues", Arguments: arguments.With("limit", guest.Int(250))},
		Items: "issues", Next: "cursor", More: "hasNextPage",
	}
	for issue, err := range pager.All() {
		if d.More = d.IssueCount == mostIssues; d.More || err != nil {
			return err
		}
		if d.IssueCount++; len(d.Issues) < shown { // the rest are never decoded
			d.Issues = append(d.Issues, entry{issue.Get("id").Text(), issue.Get("title").Text(), issue.Get("url").Text()})
		}
	}
	return nil
}

func (d *digest) addPages(search guest.Pending) error {
	_, result, err := guest.Wait(search)
	if err != nil {
		return err
	}
	pages, err := typed.Decode[[]entry](result.Value().Get("results"))
	d.Pages = append(d.Pages, pages[:min(len(pages), shown)]...)
	return err
}
