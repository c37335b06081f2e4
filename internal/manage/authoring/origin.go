package authoring

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// An Origin says where an installed skill came from, and what was installed.
type Origin struct {
	// Source is the file, folder or URL that an update reads.
	Source string `json:"source"`
	// Path is the URL, or the real path of the file, whose next version may take over the
	// skill's rights unasked.
	Path string `json:"path"`
	// SkillVersion is the version in the manifest, or "".
	SkillVersion string `json:"skill_version"`
	config.Pin
	// Required is the digest that the user demanded of the source, or "".
	Required string `json:"required_sha256,omitempty"`
}

// originRecord is the format of a file in the home's origins. Version 1 had only path and sha256.
type originRecord struct {
	Version int `json:"version"`
	Origin
}

const originVersion = 2

// A skillsFolder is the home's or a project's.
type skillsFolder struct {
	home   string
	folder config.Folder
}

// skillsFolderOf reads a project even if it is not trusted.
func skillsFolderOf(t project.Target) (skillsFolder, error) {
	if !t.InProject {
		return skillsFolder{t.Home, t.HomeFolder()}, nil
	}
	dir, err := t.ProjectToChange()
	return skillsFolder{t.Home, project.Unchecked(dir)}, err
}

func (s skillsFolder) dir() string                    { return filepath.Join(s.folder.Dir, skills.Dir) }
func (s skillsFolder) find(name string) *skills.Skill { return skills.Find(s.dir(), name) }

// originFiles returns where a skill's record is, and then where version 1 would be. A project's
// records are in the home too, or a cloned project could choose what an update fetches.
func (s skillsFolder) originFiles(name string) []string {
	keys := []string{name}
	if s.folder.Scope == config.Project {
		keys[0] += "." + skills.Digest([]byte(files.RealPath(filepath.Dir(s.folder.Dir))))[:32]
	}
	if skill := s.find(name); skill != nil {
		keys = append(keys, skills.Digest([]byte(skill.Path)))
	}
	for i, key := range keys {
		keys[i] = filepath.Join(s.home, "origins", key+".json")
	}
	return keys
}

// origin returns the zero Origin for a skill that has no record.
func (s skillsFolder) origin(name string) (Origin, error) {
	for _, path := range s.originFiles(name) {
		var record originRecord
		data, err := files.Read(path, bytesize.MiB)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err == nil {
			err = json.Unmarshal(data, &record)
		}
		record.Source = cmp.Or(record.Source, record.Path)
		switch {
		case record.Version > originVersion:
			return Origin{}, fault.New(fault.Config, "%s has format version %d, which this mcprt does not know", path, record.Version).WithHint("upgrade mcprt")
		case err != nil || record.Source == "":
			return Origin{}, fault.New(fault.Config, "cannot read %s: %w", path, cmp.Or(err, errors.New("it names no source"))).WithHint("install %s again", name)
		}
		return record.Origin, nil
	}
	return Origin{}, nil
}

// OriginOf returns where an inspected skill was installed from, or nil if that is not recorded.
func OriginOf(places project.Places, guest *core.Inspection) *Origin {
	scope := config.Scope(guest.Source)
	s, err := skillsFolderOf(project.Target{Places: places, InProject: scope == config.Project})
	if err != nil || scope != s.folder.Scope {
		return nil
	}
	if origin, _ := s.origin(guest.Name); origin.Source != "" { // update reports a damaged record
		return &origin
	}
	return nil
}

// vouchesFor reports whether the installed module, which has that digest, was copied from
// path. What is there now is then a new build of it.
func (o Origin) vouchesFor(path, digest string) bool {
	return o.Path != "" && o.Path == path && o.SHA256 == digest && (isURL(path) || !receivesDownloads(filepath.Dir(path)))
}

// receivesDownloads reports whether files from anywhere land in dir, so that a path in it
// says nothing of where a file came from.
func receivesDownloads(dir string) bool {
	userHome, _ := os.UserHomeDir() // without one, the temporary folder is left
	return !files.Exists(dir) || isOneOf(dir, os.TempDir(), userHome, filepath.Join(userHome, "Downloads"), filepath.Join(userHome, "Desktop"))
}
