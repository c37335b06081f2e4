// Package authoring writes the source of a new integration, builds it with the go command,
// and installs a module among the skills. It asks nothing and prints nothing.
package authoring

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skills/sources"
)

//go:embed all:template
var template embed.FS

// A Scaffold is the source of a new integration.
type Scaffold struct {
	Name string `json:"name"`
	Dir  string `json:"dir"`
	// Files names what is in Dir.
	Files []string `json:"files"`
}

// New writes an integration in Go into dir, which must be empty if it exists. The
// folder's name is the integration's.
func New(dir string) (*Scaffold, error) {
	return scaffold(dir, func(dir, name string) map[string][]byte {
		tree := fillTemplate("go", name)
		if inWorkspace(dir) { // the workspace would refuse to build a module that it does not list
			tree["go.work"] = []byte("go " + minGo + "\n\nuse .\n")
		}
		for file, content := range sdkFiles() {
			tree[sdkDir+"/"+file] = content
		}
		return tree
	})
}

// DeclarationsFile is where [NewTypeScript] puts the declarations.
const DeclarationsFile = "mcprt.d.ts"

// NewTypeScript is [New] for an integration in TypeScript. It calls declarations only if dir will do.
func NewTypeScript(dir string, declarations func() string) (*Scaffold, error) {
	return scaffold(dir, func(_, name string) map[string][]byte {
		tree := fillTemplate("ts", name)
		entry := name + ".ts"
		if name+".d.ts" == DeclarationsFile || !sources.IsEntry(entry) { // the compiler would ignore mcprt.d.ts beside mcprt.ts
			entry = "index.ts"
		}
		source := tree["main.ts"]
		delete(tree, "main.ts")
		tree[entry], tree[DeclarationsFile] = source, []byte(declarations())
		return tree
	})
}

// scaffold writes the files that content returns, by their slash-separated paths.
func scaffold(dir string, content func(dir, name string) map[string][]byte) (*Scaffold, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fault.From(err, fault.Usage)
	}
	name := filepath.Base(dir)
	if err := config.CheckName(name); err != nil {
		return nil, fault.From(err, fault.Usage).WithHint("choose a name like acme or my-notes")
	}
	switch entries, err := os.ReadDir(dir); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fault.From(err, fault.Usage).WithHint("choose another name or place")
	case slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() != ".git" }):
		return nil, fault.New(fault.Usage, "%s exists, and is not empty", dir).WithHint("choose another name, or move that folder away")
	}

	tree := content(dir, name)
	if err := writeTree(dir, tree); err != nil {
		return nil, fault.New(fault.Usage, "cannot write the integration: %w", err).WithHint("choose a folder that you can write to")
	}
	made := &Scaffold{Name: name, Dir: dir}
	for _, file := range slices.Sorted(maps.Keys(tree)) {
		if !strings.Contains(file, "/") {
			made.Files = append(made.Files, file)
		}
	}
	if len(made.Files) < len(tree) {
		made.Files = append(made.Files, sdkDir)
	}
	return made, nil
}

// fillTemplate returns the files of a language's template, and those that all languages share.
func fillTemplate(language, name string) map[string][]byte {
	fill := strings.NewReplacer("{{name}}", name, "{{skill}}", skillName(name), "{{go}}", minGo)
	tree := map[string][]byte{}
	for _, folder := range []string{"template/", "template/" + language + "/"} {
		paths, _ := fs.Glob(template, folder+"*.txt") // they are embedded
		for _, path := range paths {
			text, _ := template.ReadFile(path)
			tree[strings.TrimSuffix(path[len(folder):], ".txt")] = []byte(fill.Replace(string(text)))
		}
	}
	return tree
}

func inWorkspace(dir string) bool {
	parent := filepath.Dir(dir)
	return files.Exists(filepath.Join(dir, "go.work")) || parent != dir && inWorkspace(parent)
}

// writeTree writes files by their slash-separated paths. It overwrites none, and
// after a failure it removes those that it made.
func writeTree(dir string, tree map[string][]byte) error {
	var made []string
	for name, content := range tree {
		path := filepath.Join(dir, name)
		if err := files.WriteNew(context.Background(), path, content, files.Shared); err != nil {
			for _, path := range made {
				_ = os.Remove(path)
			}
			return err
		}
		made = append(made, path)
	}
	return nil
}
