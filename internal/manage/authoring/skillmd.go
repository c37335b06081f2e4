package authoring

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
)

// readSkill returns the SKILL.md in dir as UTF-8, or nil if there is none.
func readSkill(dir string) ([]byte, error) {
	path := filepath.Join(dir, skilldoc.File)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		root, _ := filepath.EvalSymlinks(dir) // it is on the way to target
		if inside, _ := filepath.Rel(root, target); !filepath.IsLocal(inside) {
			return nil, fault.New(fault.Usage, "%s is a link that leads out of its folder, to %s", path, target).
				WithHint("if agents should read that file, put a copy in place of the link")
		}
	}
	data, err := files.Read(path, skilldoc.MaxSize)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fault.From(err, fault.Usage)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fault.Wrap(err, fault.Usage, path).WithHint("save it as UTF-8")
	}
	return text, nil
}

// skillName spells an integration's name for front matter, which allows no underscore.
// It quotes a name that YAML might take for a number, a boolean or null.
func skillName(name string) string {
	name = strings.ReplaceAll(name, "_", "-")
	if name[0] <= '9' || slices.Contains([]string{"true", "false", "yes", "no", "on", "off", "y", "n", "null"}, name) {
		return `"` + name + `"`
	}
	return name
}

// findName returns the name in a SKILL.md's front matter, and the offsets of the rest of
// the line after "name:". The offsets are 0 if the front matter has no name.
func findName(skill []byte) (name string, start, end int) {
	offset := 0
	for line := range strings.Lines(string(skill)) {
		if isFence := strings.TrimSpace(line) == "---"; isFence != (offset == 0) {
			break
		}
		if value, ok := strings.CutPrefix(strings.TrimRight(line, "\r\n"), "name:"); ok {
			name, _, _ = strings.Cut(value, " #")
			start = offset + len("name:")
			return strings.Trim(name, " \t\"'"), start, start + len(value)
		}
		offset += len(line)
	}
	return "", 0, 0
}

// withName replaces the name in a SKILL.md's front matter. It adds no name where there is none.
func withName(skill []byte, name string) (_ []byte, changed bool) {
	old, start, end := findName(skill)
	if start == 0 || sameName(old, name) {
		return skill, false
	}
	return slices.Concat(skill[:start], []byte(" "+skillName(name)), skill[end:]), true
}

func sameName(inSkill, name string) bool {
	return inSkill == name || inSkill == strings.ReplaceAll(name, "_", "-")
}
