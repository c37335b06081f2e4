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
)

//go:embed template/*
var template embed.FS

// A Scaffold is the source of a new integration.
type Scaffold struct {
	Name string `json:"name"`
	Dir  string `json:"dir"`
	// Files names what is in Dir.
	Files []string `json:"files"`
}

// New writes an integration into dir, which must be empty if it exists. The
// folder's name is the integration's.
func New(dir string) (*Scaffold, error) {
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

	files := sources(name)
	if inWorkspace(dir) { // the workspace would refuse to build a module that it does not list
		files["go.work"] = []byte("go " + minGo + "\n\nuse .\n")
	}
	names := append(slices.Sorted(maps.Keys(files)), sdkDir)
	for name, content := range sdkFiles() {
		files[sdkDir+"/"+name] = content
	}
	if err := writeTree(dir, files); err != nil {
		return nil, fault.New(fault.Usage, "cannot write the integration: %w", err).WithHint("choose a folder that you can write to")
	}
	return &Scaffold{Name: name, Dir: dir, Files: names}, nil
}

func sources(name string) map[string][]byte {
	fill := strings.NewReplacer("{{name}}", name, "{{skill}}", skillName(name), "{{go}}", minGo)
	files := map[string][]byte{}
	entries, _ := template.ReadDir("template") // they are embedded
	for _, entry := range entries {
		text, _ := template.ReadFile("template/" + entry.Name())
		files[strings.TrimSuffix(entry.Name(), ".txt")] = []byte(fill.Replace(string(text)))
	}
	return files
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
