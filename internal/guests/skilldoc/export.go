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
	"github.com/mcprt/mcprt/internal/guests/skills/sources"
)

// An Exported lists the files that [Export] has dealt with.
type Exported struct {
	Written []string `json:"written"`
	// Removed are an earlier export's files that no enabled integration has any more.
	Removed []string `json:"removed"`
	// Kept are someone else's files, at paths where a skill's file would have been written.
	Kept []string `json:"kept"`
	// Owners has the home or the project that a kept file was exported for, by its path.
	Owners map[string]string `json:"-"`

	isWritten map[string]bool // by path
}

func (done *Exported) wrote(path string) {
	done.Written, done.isWritten[path] = append(done.Written, path), true
}

// An Origin says whose skills an export has.
type Origin struct {
	// Home and Project are folders. Project may be "".
	Home, Project string
	// Local names the project's integrations, enabled or not. The rest are the home's.
	Local []string
	// Extras has the files that go with each integration's SKILL.md.
	Extras map[string][]Extra
	// Python is what the export has for Python. If it is zero, an earlier export's Python files are stale.
	Python Python
}

// markPrefix starts the generator of an exported file. Its owner's path follows.
const markPrefix = generator + " for "

// Export makes dir hold a folder for each skill. It replaces and removes only files
// that it wrote for the same home or project, which it knows by their front matter,
// and the extras that it recorded beside those.
func Export(dir string, skills []Skill, from Origin) (Exported, error) {
	done := Exported{[]string{}, []string{}, []string{}, map[string]string{}, map[string]bool{}}
	failed := func(err error) (Exported, error) {
		return done, fault.New(fault.Usage, "cannot export the skills: %w", err).WithHint("name a folder that you can write to")
	}
	m := marksOf(dir, from)
	for _, s := range skills {
		path := filepath.Join(dir, s.Name, File)
		found := markOf(path)
		if _, err := os.Lstat(path); isLink(filepath.Dir(path)) || err == nil && !m.isOurs(s.Name, found) {
			done.Kept, done.Owners[path] = append(done.Kept, path), owner(dir, found)
			continue
		}
		const key = "\nmetadata:\n    generator: "
		s.Markdown = strings.Replace(s.Markdown, key+generator, key+strconv.Quote(m.of(s.Name)), 1)
		if err := files.Replace(path, []byte(s.Markdown)); err != nil {
			return failed(err)
		}
		done.wrote(path)
		if err := done.replaceExtras(filepath.Dir(path), from.Extras[s.Integration]); err != nil {
			return failed(err)
		}
	}
	folders, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return failed(err)
	}
	for _, folder := range folders {
		path := filepath.Join(dir, folder.Name(), File)
		if !folder.IsDir() || done.isWritten[path] || !m.isOurs(folder.Name(), markOf(path)) {
			continue
		}
		if err := done.replaceExtras(filepath.Dir(path), nil); err != nil {
			return failed(err)
		}
		if err := os.Remove(path); err != nil {
			return failed(err)
		}
		_ = os.Remove(filepath.Dir(path)) // it stays if anything else is in it
		done.Removed = append(done.Removed, path)
	}
	if err := done.replacePython(dir, from.Python, m); err != nil {
		return failed(err)
	}
	return done, nil
}

// marks are the generators of one export's files. Its methods take the name of a skill's folder.
type marks struct {
	home, project string
	local         map[string]bool // the project's skills
}

func marksOf(dir string, from Origin) marks {
	m := marks{markPrefix + filepath.ToSlash(resolve(from.Home)), projectMark(dir, from.Project), map[string]bool{}}
	for _, integration := range from.Local {
		m.local[folderName(integration)], m.local[nameWithDigest(integration)] = true, true
	}
	return m
}

func (m marks) of(name string) string {
	if m.local[name] {
		return m.project
	}
	return m.home
}

// isOurs is false for the home's file of a name that the project overrides, since that file applies outside the project.
func (m marks) isOurs(name, mark string) bool {
	return mark == generator || mark == m.project || mark == m.home && !m.local[name]
}

func (done *Exported) replaceExtras(folder string, extras []Extra) error {
	update := PlanUpdate(folder, extras, false)
	if err := files.ReplaceAll(files.Private, update.Files...); err != nil {
		return err
	}
	for _, extra := range extras {
		if path := filepath.Join(folder, extra.Name); !slices.Contains(update.Kept, path) {
			done.wrote(path)
		}
	}
	removed, err := update.Finish()
	done.Kept, done.Removed = append(done.Kept, update.Kept...), append(done.Removed, removed...)
	return err
}

// projectMark is the generator of a project's skills. Its path is relative, so that
// every clone of the project recognizes an export within the project as its own.
func projectMark(dir, project string) string {
	if project == "" {
		return generator
	}
	return markPrefix + PathFrom(dir, project)
}

// PathFrom returns the way from dir to path, with forward slashes. It is absolute if they are on different drives.
func PathFrom(dir, path string) string {
	path = resolve(path)
	if relative, err := filepath.Rel(resolve(dir), path); err == nil {
		path = relative
	}
	return filepath.ToSlash(path)
}

// owner returns the folder that a mark in dir names, or "".
func owner(dir, mark string) string {
	path, ok := strings.CutPrefix(mark, markPrefix)
	if !ok {
		return ""
	}
	path = filepath.FromSlash(path)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(resolve(dir), path)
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

// hasOwnSource reports whether a folder has a skill's entry that no export has put there.
func hasOwnSource(folder string) bool {
	return len(sources.Used(folder)) > 0 && !files.Exists(filepath.Join(folder, RecordFile))
}

// markOf returns the generator of a file. It is "" if the user has reused an exported file:
// through a link, as a copy under another name, or as the document of a module.
func markOf(path string) string {
	folder := filepath.Dir(path)
	entries, _ := os.ReadDir(folder)
	hasWasm := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return filepath.Ext(entry.Name()) == ".wasm" })
	if isLink(path) || isLink(folder) || hasWasm || hasOwnSource(folder) {
		return ""
	}
	data, _ := files.Read(path, 8*MaxSize) // a file that cannot be read has no generator
	if doc, err := Parse(data); err == nil && field(doc.front, "name").Value == filepath.Base(folder) {
		return field(field(doc.front, "metadata"), "generator").Value
	}
	return ""
}
