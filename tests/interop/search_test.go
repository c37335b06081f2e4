//go:build interop

package interop

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/runtime"
)

// The queries and their answers are model-labelled. Each line has a query, and the tools that would serve it.
const (
	// tuningQueries must all be answered.
	tuningQueries = `open a web page: browser_navigate
remember a fact about a person: add_observations create_entities
go to a website: browser_navigate
press a button: browser_click
take a picture of the screen: browser_take_screenshot
enter text in an input box: browser_type browser_fill_form
run some javascript: browser_evaluate browser_run_code_unsafe
forget something about a user: delete_observations delete_entities
what do we know about Alice: search_nodes open_nodes read_graph
link two people: create_relations
make a new folder: create_directory
rename a document: move_file
save text to disk: write_file
how big is this file: get_file_info list_directory_with_sizes
add two numbers: get-sum
see what is in a folder: list_directory directory_tree list_directory_with_sizes`

	// otherQueries measure the ranking, which is not adjusted to answer those that it misses.
	otherQueries = `visit a link: browser_navigate
load a site in the browser: browser_navigate
return to the last page: browser_navigate_back
choose an item from a menu: browser_select_option
attach a file to a form: browser_file_upload
accept an alert popup: browser_handle_dialog
show javascript errors: browser_console_messages
see which API calls the page made: browser_network_requests
read the text of the page: browser_snapshot browser_find
quit the browser: browser_close
store a note for later: add_observations create_entities write_file
recall what I said about my job: search_nodes open_nodes read_graph
look up a contact in memory: search_nodes open_nodes
erase a person from memory: delete_entities
record that Bob works for Acme: create_relations add_observations
change a line in a file: edit_file
locate files by name: search_files
view an image on disk: read_media_file
when was the file last modified: get_file_info
zip a file: gzip-file-as-resource`
)

func TestSearchOnRealServers(t *testing.T) {
	t.Parallel()
	bin, err := filepath.Abs("node_modules/.bin")
	if err != nil {
		t.Fatal(err)
	}
	rt, err := runtime.Open(&runtime.Options{Servers: []runtime.Server{
		{Name: "playwright", Command: filepath.Join(bin, "playwright-mcp")},
		{Name: "memory", Command: filepath.Join(bin, "mcp-server-memory")},
		{Name: "files", Command: filepath.Join(bin, "mcp-server-filesystem"), Args: []string{t.TempDir()}},
		{Name: "everything", Command: filepath.Join(bin, "mcp-server-everything")},
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	for _, set := range []struct {
		name, queries string
		mayMiss       int
	}{{"tuning", tuningQueries, 0}, {"other", otherQueries, 3}} {
		var missed []string
		for line := range strings.Lines(set.queries) {
			query, answers, _ := strings.Cut(line, ":")
			found, err := rt.ToolSet().Search(t.Context(), query, 4)
			if err != nil {
				t.Fatal(err)
			}
			if !slices.ContainsFunc(found, func(tool runtime.Tool) bool { return slices.Contains(strings.Fields(answers), tool.OwnName) }) {
				missed = append(missed, query)
			}
		}
		t.Logf("%s queries with no answer in the first four: %d %q", set.name, len(missed), missed)
		if len(missed) > set.mayMiss {
			t.Errorf("more than %d of the %s queries are missed", set.mayMiss, set.name)
		}
	}
}
