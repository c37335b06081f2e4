package authoring

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/guests/skills"
)

// readSkill returns the SKILL.md in dir as UTF-8 with LF or CRLF line ends, or nil if there is none.
func readSkill(dir string) ([]byte, error) {
	path := filepath.Join(dir, skilldoc.File)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		if _, inside := files.Within(files.RealPath(dir), target); !inside {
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
	return []byte(strings.NewReplacer("\r\n", "\r\n", "\r", "\n").Replace(string(text))), nil
}

// ExtrasToExport returns the files that go with the SKILL.md of an integration, which is in one of the
// folders or is no skill. lost explains whatever an export of the skill leaves out.
func ExtrasToExport(in core.Integration, folders []config.Folder) (extras []skilldoc.Extra, lost []*fault.Error) {
	for _, folder := range folders {
		dir := filepath.Join(folder.Dir, skills.Dir)
		skill := skills.Find(dir, in.Name)
		if skill == nil || skill.Path != in.Guest {
			continue
		}
		data, _ := skill.Doc(folder.Read) // the session has warned of a document that cannot be read
		if doc, _ := skilldoc.Parse(data); doc.Withheld() != nil {
			lost = append(lost, fault.New(fault.Config, "leaving %s out of the SKILL.md of %s, since that would give it rights in your agent", strings.Join(doc.Withheld(), " and "), in.Name).
				WithHint("if you want that, allow it in the agent's own settings"))
		}
		found, skipped, err := skilldoc.ReadExtras(filepath.Join(dir, in.Name), folder.Read)
		if err != nil {
			skipped = append(skipped, fault.Wrap(err, fault.Config, "exporting only the SKILL.md of "+in.Name))
		}
		for _, problem := range skipped {
			lost = append(lost, fault.From(problem, fault.Config))
		}
		return found, lost
	}
	return nil, nil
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
	text := strings.TrimLeft(string(skill), "\uFEFF \t\r\n")
	first := len(skill) - len(text)
	offset := first
	for line := range strings.Lines(text) {
		if isFence := strings.TrimSpace(line) == "---"; isFence != (offset == first) {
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
