package skilldoc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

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
// that it wrote, which it knows by their front matter.
func Export(dir string, skills []Skill) (Exported, error) {
	done := Exported{[]string{}, []string{}, []string{}}
	failed := func(err error) (Exported, error) {
		return done, fault.New(fault.Usage, "cannot export the skills: %w", err).WithHint("name a folder that you can write to")
	}
	for _, s := range skills {
		path := filepath.Join(dir, s.Name, File)
		if _, err := os.Stat(path); err == nil && !isGenerated(path) {
			done.Kept = append(done.Kept, path)
			continue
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
		if !folder.IsDir() || slices.Contains(done.Written, path) || !isGenerated(path) {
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

func isGenerated(path string) bool {
	data, _ := files.Read(path, 8*MaxSize) // what cannot be read is not ours
	doc, _ := Parse(data)
	return doc.generated
}
