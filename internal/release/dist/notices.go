package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)(\.\w+)?$`)

// notices gathers the licences of all that the program links, which most of them
// require to go with a binary.
func notices(env []string) ([]byte, error) {
	listed, err := output(env, "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}\t{{.Dir}}{{end}}{{end}}", program)
	if err != nil {
		return nil, err
	}
	root, err := output(env, "go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	var text []byte
	for _, line := range append(slices.Compact(slices.Sorted(strings.SplitSeq(listed, "\n"))), "Go\t"+root) {
		module, dir, ok := strings.Cut(line, "\t")
		if !ok {
			continue
		}
		before := len(text)
		files, _ := os.ReadDir(dir) // it fails below
		for _, file := range files {
			if data, err := os.ReadFile(filepath.Join(dir, file.Name())); err == nil && licenceFile.MatchString(file.Name()) {
				text = fmt.Appendf(text, "==== %s: %s\n\n%s\n", module, file.Name(), data)
			}
		}
		if len(text) == before {
			return nil, fmt.Errorf("%s has no licence file in %s", module, dir)
		}
	}
	return text, nil
}
