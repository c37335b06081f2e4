package skilldoc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
)

// An Exported lists the files that [Export] has dealt with.
type Exported struct {
	Written []string `json:"written"`
	// Removed are of an earlier export, and of integrations that are no longer enabled.
	Removed []string `json:"removed"`
	// Kept are someone else's, and stand where a skill's would go.
	Kept []string `json:"kept"`
}

// Export makes dir hold a folder for each skill. It replaces and removes only files
// that it wrote, which it knows by their front matter. The integrations named in local
// are those of the project folder, and only an export from there touches their files.
func Export(dir string, skills []Skill, project string, local []string) (Exported, error) {
	done := Exported{[]string{}, []string{}, []string{}}
	failed := func(err error) (Exported, error) {
		return done, fault.New(fault.Usage, "cannot export the skills: %w", err).WithHint("name a folder that you can write to")
	}
	mark := projectMark(dir, project)
	for _, s := range skills {
		path := filepath.Join(dir, s.Name, File)
		if _, err := os.Lstat(path); isLink(filepath.Dir(path)) || err == nil && !isOurs(path, mark) {
			done.Kept = append(done.Kept, path)
			continue
		}
		if slices.Contains(local, s.Integration) {
			const key = "\nmetadata:\n    generator: "
			s.Markdown = strings.Replace(s.Markdown, key+generator, key+strconv.Quote(mark), 1)
		}
		if err := files.Replace(path, []byte(s.Markdown)); err != nil {
			return failed(err)
		}
		done.Written = append(done.Written, path)
	}
	folders, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return failed(err)
	}
	for _, folder := range folders {
		path := filepath.Join(dir, folder.Name(), File)
		if !folder.IsDir() || slices.Contains(done.Written, path) || !isOurs(path, mark) {
			continue
		}
		if err := os.Remove(path); err != nil {
			return failed(err)
		}
		_ = os.Remove(filepath.Dir(path)) // it stays if anything else is in it
		done.Removed = append(done.Removed, path)
	}
	return done, nil
}

// projectMark is the generator of a project's skills. Its path is relative, so that
// a folder that is exported within the project stays its own in every clone.
func projectMark(dir, project string) string {
	if project == "" {
		return generator
	}
	project = resolve(project)
	if relative, err := filepath.Rel(resolve(dir), project); err == nil {
		project = relative
	}
	return generator + " for " + filepath.ToSlash(project)
}

// resolve returns the absolute path without links, of a file that need not exist yet.
func resolve(path string) string {
	path, _ = filepath.Abs(path) // without a working directory, no export gets far
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	} else if parent := filepath.Dir(path); parent != path && path != "" {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// isOurs is false for what a user has made of an exported file: a link to it, a copy
// under another name, or the document of a module.
func isOurs(path, mark string) bool {
	folder := filepath.Dir(path)
	entries, _ := os.ReadDir(folder)
	if isLink(path) || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return filepath.Ext(entry.Name()) == ".wasm" }) {
		return false
	}
	data, _ := files.Read(path, 8*MaxSize) // what cannot be read is not ours
	doc, _ := Parse(data)
	return doc.name == filepath.Base(folder) && (doc.generator == generator || doc.generator == mark)
}
