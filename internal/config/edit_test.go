package config

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files/textfile"
)

func content(t *testing.T, f Folder, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(f.Dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAddThenRemoveRestoresTheFile(t *testing.T) {
	const text = "# mine\n[servers.a] # note\nurl = 'https://a.example'\nheaders = { A = \"${TOKEN}\" }\n"
	for name, saved := range map[string]string{
		"plain":  text,
		"CRLF":   "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16": string(textfile.EncodeLike([]byte("\xFF\xFE"), []byte(text))),
	} {
		home := folder(t, Home, TOMLFile, saved)
		args := []string{`C:\x`, "a \"b\"\n[servers.evil]\x7f", "é"}
		if _, err := Add(home, Server{Name: "b", Command: "x", Args: args, Env: map[string]string{"a.b": "${C}"}}, nil); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if !strings.HasPrefix(content(t, home, TOMLFile), saved) {
			t.Errorf("%s: add changed what was there", name)
		}
		if b := load(t, home).Servers["b"]; b.Err != nil || !slices.Equal(b.Args, args) || b.Env["a.b"] != "${C}" {
			t.Errorf("%s: read back as %+v", name, b)
		}
		if _, err := Remove(home, "b"); err != nil || content(t, home, TOMLFile) != saved {
			t.Errorf("%s: %v, left %q", name, err, content(t, home, TOMLFile))
		}
	}
}

func TestRemoveKnowsEveryLayout(t *testing.T) {
	const keep = "[servers.ab]\ncommand = '''\n[servers.a]\n''''\nargs = [ # ]\n  \"\\\"]\",\n]\n"
	for text, want := range map[string]string{
		keep + "\n[ servers . \"a\" ]\ncommand = 'x'\n# stays\n[servers.a.env]\nA = 'b'\n": keep + "# stays\n",
		"servers.a.command = 'x'\nservers.b.command = 'y'\n":                               "servers.b.command = 'y'\n",
		"[servers]\na = { command = 'x', env = { A = 'b' } }\nb = { command = 'y' }":       "[servers]\nb = { command = 'y' }",
	} {
		home := folder(t, Home, TOMLFile, text)
		if _, err := Remove(home, "a"); err != nil || content(t, home, TOMLFile) != want {
			t.Errorf("%s\n%v, left:\n%s", text, err, content(t, home, TOMLFile))
		}
	}

	home := folder(t, Home, JSONFile, "{\n// mine\n\"mcpServers\": {\n\"a\": {},\n// about b\n\"b\": {\"url\": \"${U}\"},\n}}\n")
	if _, err := Remove(home, "a"); err != nil || content(t, home, JSONFile) != "{\n// mine\n\"mcpServers\": {\n// about b\n\"b\": {\"url\": \"${U}\"},\n}}\n" {
		t.Errorf("%v, left:\n%s", err, content(t, home, JSONFile))
	}
}

func TestAFileThatCannotBeEditedIsLeftAlone(t *testing.T) {
	for _, text := range []string{"[servers.a\n", "servers = { a = { command = 'x' } }\n"} {
		home := folder(t, Home, TOMLFile, text)
		_, addErr := Add(home, Server{Name: "b", Command: "x"}, nil)
		_, removeErr := Remove(home, "a")
		if !errors.Is(addErr, fault.Config) || !errors.Is(removeErr, fault.Config) || content(t, home, TOMLFile) != text {
			t.Errorf("%q: %v; %v; left %q", text, addErr, removeErr, content(t, home, TOMLFile))
		}
	}
}

func TestAddAllWritesEveryEntryOrNone(t *testing.T) {
	const text = "[servers.a]\ncommand = 'x'\n"
	good := Draft{Server: Server{Name: "b", Command: "x"}, Remark: "from # elsewhere"}
	for _, bad := range []Server{{Name: "a", Command: "x"}, {Name: "c"}, good.Server, {Name: "c", Command: strings.Repeat("x", int(maxFileSize))}} {
		home := folder(t, Home, TOMLFile, text)
		if _, err := AddAll(home, []Draft{good, {Server: bad}}, nil); err == nil || content(t, home, TOMLFile) != text {
			t.Errorf("%v: got %v, and the file may have changed", bad, err)
		}
	}

	home := folder(t, Home, TOMLFile, text)
	_, err := AddAll(home, []Draft{good, {Server: Server{Name: "c", Command: "x"}}}, nil)
	remarks, _ := Remarks(home)
	if err != nil || len(load(t, home).Servers) != len(testBuiltin)+3 || len(remarks) != 1 || remarks["b"] != good.Remark {
		t.Errorf("%v, with remarks %q", err, remarks)
	}
}

func TestAReaderHoldsOffEdits(t *testing.T) {
	home := t.TempDir()
	HoldOffEdits(t.Context(), home)()
	if made, _ := os.ReadDir(home); len(made) > 0 {
		t.Errorf("a reader made %v", made)
	}
	unlock, err := Lock(t.Context(), home)
	if err != nil {
		t.Fatal(err)
	}
	unlock()
	release, editor := HoldOffEdits(t.Context(), home), flock.New(filepath.Join(home, lockFile))
	defer editor.Close()
	during, _ := editor.TryLock()
	release()
	if after, _ := editor.TryLock(); during || !after {
		t.Errorf("an editor got the lock: %t during the reading, and %t after it", during, after)
	}
}
