package config

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/upstream/network"
	"github.com/mcprt/mcprt/policies"
)

var fuzzSeeds = []string{
	"# ~1 mine\n[servers.a] # ~2\ncommand = 'x'\n\n# ~3\n[servers.b]\nurl = \"https://b.example\" # ~4\nheaders = { A = \"${T}\" }\n",
	"servers.a.command = 'x'\r\n# ~1\r\nservers.b.args = [ # ~2\r\n'''\r\n[servers.a]''', \"\\\"#\"]",
	"\uFEFF[servers]\na = { command = 'x' }\nb = { command = 'y' } # ~1\n[integrations.a] # ~2\nmemory = '32MiB'\nservers = { b = [ # ~3\n'*'] } # ~4\n",
	"[integrations.a.servers] # ~1\nb = ['x']\n# ~2\n[integrations.b]\nsha256 = 1\n[[other]]\nwhen = 2026-01-01\n[results]\nmax_depth = inf\n",
	"[servers.a]\ncommand = 'x'\n  # ~1\n[servers.a.env]\nA = 'b'\n[gateway.clients.c]\ntoken_env = 'T'\n[audit]\nmax_files = 1\n[scripts]\nmemory = '1e3kB'",
	"// ~1\n{\"mcpServers\": {\n\"b\": {\"command\": \"x\"}, // ~2\n\"a\": {\"url\": \"${U}\"},\n// ~3\n\"c\": {\"toolTimeout\": 1.5, \"env\": null},\n}} // ~4",
	"{\"mcpServers\": {\n\"b\": {} // ~1\n, \"a\": {\"args\": [[]], \"args\": 1}\n/* ~2 */ }, \"other\": [{\"a\": 1}]}",
	"{\"mcpServers\": {\n\"b\": {},\n\n// ~1\n\"a\": {}\n}}",
	"[servers.b]\ncommand = 'x'\nconfine = { read = ['~/a'], network = true }\nroots = ['${workdir}']\ninherit_env = ['A*']\nconfirm = ['*']\nprivate = ['*']\npin = 'hold'\n",
	"[servers.b]\nurl = 'https://b.example'\ntype = 'rest'\n[[servers.b.rules]]\ntools = ['*']\nset = { a = 1 }\notherwise = 'confirm'\n" +
		"require = { p = { under = ['~/o'] }, u = { hosts = ['*.b.example:*'] }, m = { domains = ['b.example'], optional = true }, n = { max = 1e3, one_of = [1] } }\n",
	"[gateway]\npublic_url = 'https://a.example'\ndatabase = '${D}'\nencryption_keys = ['${K}']\n[gateway.oidc]\nissuer = 'https://b.example'\n" +
		"[gateway.groups.g]\nallow = ['*']\nrate = '600/m'\n[integrations.b]\naliases = { a = 'b' }\nsettings = { a = ['${A:-1}'] }\n",
}

// nesting returns how many tables and lists lie within each other in a value.
func nesting(value any) (deepest int) {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			deepest = max(deepest, nesting(inner))
		}
	case []any:
		for _, inner := range value {
			deepest = max(deepest, nesting(inner))
		}
	default:
		return 0
	}
	return deepest + 1
}

// FuzzRead holds that a file is refused by name, or is within the bounds, and that each
// entry in it is usable or says where it is not.
func FuzzRead(f *testing.F) {
	for _, seed := range fuzzSeeds {
		f.Add([]byte(seed))
	}
	for _, deep := range []string{
		"a = " + strings.Repeat("[", 70) + strings.Repeat("]", 70), "a = " + strings.Repeat("{b = 1, a = ", 70) + "1" + strings.Repeat("}", 70),
		"[" + strings.Repeat("a.", 40) + "a]\n" + strings.Repeat("'a'.", 40) + "a = 1", strings.Repeat(`{"a":`, 70) + "1" + strings.Repeat("}", 70),
	} {
		f.Add([]byte(deep))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, name := range []string{TOMLFile, JSONFile} {
			doc, err := parse(name, data)
			if err != nil {
				if !errors.Is(err, fault.Config) || !strings.HasPrefix(err.Error(), name+":") {
					t.Errorf("got %v", err)
				}
				continue
			}
			if depth := nesting(doc.root); depth > 64 {
				t.Errorf("%s was read to a depth of %d", name, depth)
			}
			for _, s := range doc.decode(Folder{Scope: Home, Dir: "/home"}, nil).servers {
				if s.Err == nil && (CheckName(s.Name) != nil || (s.URL == "") == (s.Command == "")) || s.Err != nil && !strings.HasPrefix(s.Err.Error(), name+":") {
					t.Errorf("%q has the URL %q, the command %q and the error %v", s.Name, s.URL, s.Command, s.Err)
				}
			}
		}
	})
}

// The seeds mark their comments, which can then be found without the editor's own scanner.
var commentMark = regexp.MustCompile(`~\d`)

// FuzzEdit holds that an edit changes its own entry and nothing else, or leaves the file alone.
func FuzzEdit(f *testing.F) {
	for _, seed := range fuzzSeeds {
		f.Add(seed, "a \"b\"\n[servers.evil] # \x7fé")
	}
	f.Fuzz(func(t *testing.T, text, word string) {
		name := TOMLFile
		if _, err := parse(name, []byte(text)); err != nil {
			name = JSONFile
		}
		before, err := parse(name, []byte(text))
		if err != nil {
			return
		}
		home := folder(t, Home, name, text)
		// edit returns the file as change left it, or nil if that refused.
		edit := func(change func() error, own ...string) *document {
			if err := os.WriteFile(filepath.Join(home.Dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			refusal := change()
			saved := content(t, home, name)
			after, err := parse(name, []byte(saved))
			if err != nil || refusal != nil && saved != text || !bytes.Equal(textfile.EncodeLike(before.saved, after.text), after.saved) && len(after.text) > 0 ||
				!slices.Equal(leaves(after.root, nil, own), leaves(before.root, nil, own)) {
				t.Fatalf("editing %q: %v, %v, and it left %q", own, refusal, err, saved)
			} else if refusal != nil {
				return nil
			}
			return after
		}
		keeps := func(after *document, commented []byte) {
			for _, mark := range commentMark.FindAllString(string(commented), -1) {
				if !strings.Contains(string(after.text), mark) && !strings.Contains(fmt.Sprint(before.root), mark) {
					t.Errorf("the comment %s is not in %q", mark, after.text)
				}
			}
		}

		if after := edit(func() error { _, err := Remove(home, "a"); return err }, before.serversKey(), "a"); after != nil {
			if after.defines("a") {
				t.Errorf("it is still in %q", after.text)
			}
			keeps(after, apartFromEntry(before, "a"))
		}
		if name != TOMLFile {
			return
		}
		if after := edit(func() error {
			_, err := Add(home, Server{Name: "new", Command: "x", Args: []string{word}}, nil)
			return err
		}, "servers", "new"); after != nil {
			if added := load(t, home).Servers["new"]; !strings.HasPrefix(string(after.text), string(before.text)) || !slices.Equal(added.Args, []string{word}) {
				t.Errorf("adding %q left %q", word, after.text)
			}
		}
		for _, servers := range []map[string][]string{{"c": {"list_*"}}, nil} {
			regrant := func() error {
				_, err := ChangeGrant(home, "a", func(g *Grant) error {
					*g = Grant{Access: policies.Access{Servers: servers}}
					return nil
				})
				return err
			}
			if after := edit(regrant, "integrations", "a"); after != nil {
				keeps(after, before.text)
			}
		}
	})
}

// leaves lists the values of a document with their keys, but for those under except.
func leaves(value any, key, except []string) (all []string) {
	table, isTable := value.(map[string]any)
	switch {
	case slices.Equal(key, except):
	case !isTable || len(table) == 0 && len(key) > 1:
		all = []string{fmt.Sprintf("%q %#v", key, fmt.Sprint(value))}
	default:
		for name, inner := range table {
			all = append(all, leaves(inner, append(slices.Clip(key), name), except)...)
		}
	}
	slices.Sort(all)
	return all
}

// apartFromEntry returns the text without the lines that a server's entry is written on.
func apartFromEntry(d *document, name string) []byte {
	text := slices.Clone(d.text)
	blank := func(start, end int) {
		for start > 0 && text[start-1] != '\n' {
			start--
		}
		for end < len(text) && text[end-1] != '\n' {
			end++
		}
		clear(text[start:end])
	}
	if !d.json {
		for _, s := range statements(d.text) {
			if len(s.key) > 1 && s.key[0] == "servers" && s.key[1] == name {
				blank(s.start, s.end)
			}
		}
	} else if tree, err := parseHuJSON(d.text); err == nil && d.defines(name) {
		entry := tree.Find("/mcpServers/" + name)
		blank(entry.StartOffset, entry.EndOffset)
	}
	return text
}

// FuzzKeyInURL checks that a variable's key reaches the server as one parameter, and is neither stored nor shown.
func FuzzKeyInURL(f *testing.F) {
	for _, seed := range []string{"s3cr3t+k/y&=", "a b#c", "50%", "é?${K}"} {
		f.Add(seed)
	}
	entry := &Server{Name: "acme", Scope: Home, URL: "https://a.example/mcp?api_key=${K}&team=a"}
	f.Fuzz(func(t *testing.T, end string) {
		const start = "Zx81Qp04LmT7"
		key := strings.TrimSpace(start + end)
		e, err := entry.Resolve(environment(map[string]string{"K": key}))
		if err != nil {
			if strings.Contains(explain(err), start) {
				t.Errorf("the error has the key: %v", err)
			}
			return
		}
		sent, err := url.Parse(e.URL)
		if err != nil {
			t.Fatal(err)
		}
		query, isEscaped := sent.Query(), network.Unescape(key) != key
		if query.Get("team") != "a" || len(query) > 2 || !isEscaped && query.Get("api_key") != key {
			t.Errorf("%q is sent as %s", key, e.URL)
		}
		if shown := e.Server.URL + e.Redactor.Text(e.URL+" "+key); strings.Contains(shown, start) {
			t.Errorf("%q is shown as %s", key, shown)
		}
	})
}
