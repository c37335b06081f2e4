package authoring

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/guests/skills"
	skillsrc "github.com/mcprt/mcprt/internal/guests/skills/sources"
	"github.com/mcprt/mcprt/policies"
)

// A Request says what to install.
type Request struct {
	// Source is a file, a folder or an HTTPS URL.
	Source string
	// Name is "" if the module keeps its own name.
	Name string
	// SHA256, unless empty, is the digest that the file or the download must have.
	SHA256 string
}

// read sets the plan's module, whole and in memory. It neither compiles nor runs the module.
func (p *Plan) read(ctx context.Context, req Request) error {
	req.SHA256 = strings.ToLower(req.SHA256)
	if sum, err := hex.DecodeString(req.SHA256); err != nil || len(sum) != 0 && len(sum) != 32 {
		return fault.New(fault.Usage, "--sha256 is not a SHA-256 digest").WithHint("give the 64 hex digits that sha256sum prints")
	}
	if isURL(req.Source) {
		u, err := parseURL(req.Source)
		if err != nil {
			return err
		}
		data, finalPath, err := download(ctx, u)
		if err != nil {
			return err
		}
		req.Source = u.String()
		return p.readPacked(req, data, path.Base(u.Path), path.Ext(finalPath))
	}

	source, err := filepath.Abs(req.Source)
	if err != nil {
		return fault.From(err, fault.Usage)
	}
	req.Source, p.typedName = source, fileName(source)
	info, err := os.Stat(source)
	isFolder := err == nil && info.IsDir()
	if isFolder && req.SHA256 != "" {
		return fault.New(fault.Usage, "%s is a folder, which has no sha256", source).WithHint("give a .tgz or a .zip of it, or leave out --sha256")
	} else if _, packed := cutArchiveEnding(source); packed && !isFolder {
		data, err := files.Read(source, maxDownload)
		if err != nil {
			return fault.From(err, fault.Usage)
		}
		return p.readPacked(req, data, filepath.Base(source), "")
	}
	if err := p.readAt(source, req.Name); err != nil {
		return err
	}
	p.digest = p.module.digest()
	p.module.from = Origin{Source: source, Path: files.RealPath(p.module.Path), Required: req.SHA256}
	return req.check(p.digest)
}

func (r Request) check(digest string) error {
	if r.SHA256 != "" && r.SHA256 != digest {
		return fault.New(fault.Denied, "%s has the sha256 %s, not %s, so nothing was installed", r.Source, digest, r.SHA256).
			WithHint("ask its author whether it has changed")
	}
	return nil
}

// readPacked reads a download or an archive, by way of a temporary folder. file is its name.
// ending stands in if that name has no module's ending.
func (p *Plan) readPacked(req Request, data []byte, file, ending string) error {
	p.digest = skills.Digest(data)
	if err := req.check(p.digest); err != nil {
		return err
	}
	p.typedName, _ = cutArchiveEnding(skills.NameOf(file))
	if skills.NameOf(file) != file {
		ending = path.Ext(file)
	}
	temp, err := os.MkdirTemp("", "mcprt-download-")
	if err != nil {
		return fault.From(err, fault.Config)
	}
	defer os.RemoveAll(temp)
	const unnamed = "the integration" // it is no valid name, so the user is asked for one
	at := filepath.Join(temp, unnamed)
	if config.CheckName(p.typedName) == nil {
		at = filepath.Join(temp, p.typedName)
	}
	root := at
	switch {
	case isArchive(data):
		at, err = unpack(data, at)
		if err != nil {
			err = fault.New(fault.Usage, "cannot unpack %s: %w", req.Source, err).WithHint("it must be a .tgz or a .zip of one integration's folder, with only files in it")
		}
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("<")):
		err = fault.New(fault.Usage, "%s is a web page, not an integration", req.Source).WithHint("give the address of the raw file")
	case bytes.HasPrefix(data, []byte("\x00asm")) || ending == ".wasm":
		at, root = at+".wasm", at+".wasm"
		err = os.WriteFile(at, data, 0o600)
	case skillsrc.IsEntry("skill" + ending):
		at, root = at+ending, at+ending
		err = os.WriteFile(at, data, 0o600)
	default:
		err = fault.New(fault.Usage, "%s is not a .ts, .js or .wasm file, nor a .tgz or a .zip", req.Source).WithHint("give the address of such a file")
	}
	if err == nil {
		err = p.readAt(at, req.Name)
	}
	if err != nil {
		return reworded(err, root, req.Source)
	}
	p.module.Path, p.module.from = req.Source, Origin{Source: req.Source, Path: req.Source, Required: req.SHA256}
	if !isURL(req.Source) {
		p.module.from.Path = files.RealPath(req.Source)
	}
	return nil
}

// reworded returns an error that names a source in place of its temporary copy.
func reworded(err error, temp, source string) error {
	e := *fault.From(err, fault.Config)
	e.Message = strings.ReplaceAll(e.Message, temp, source)
	if strings.Contains(e.Hint(), temp) { // no command can act on the copy
		e.Fix = fault.Fix{}
	}
	return &e
}

// readAt reads the module at a path, with its SKILL.md and extras.
func (p *Plan) readAt(path, name string) error {
	m, err := Find(path)
	if err != nil {
		return err
	}
	p.module, m.Name = m, cmp.Or(name, m.Name)
	if err := config.CheckName(m.Name); err != nil {
		return fault.From(err, fault.Usage).WithHint("give it a name with --name NAME")
	}
	m.Skill, p.renamed = withName(m.Skill, m.Name)
	if m.Skill != nil {
		m.extras, p.skipped, err = skilldoc.ReadExtras(filepath.Dir(m.Path), files.Read)
		if err != nil {
			return fault.From(err, fault.Usage)
		}
	}
	p.limits, err = limitsOf(p.target, m.Name)
	if err != nil {
		return err
	}
	err = m.load(skills.At(m.Path), p.limits.ModuleSize)
	switch {
	case errors.Is(err, files.ErrTooLarge) && !skillsrc.IsEntry(filepath.Base(m.Path)):
		return fault.From(err, fault.Limit).WithHint("to allow more, raise max_module_size under [integrations.%s] in the home's config", m.Name)
	case errors.Is(err, files.ErrTooLarge):
		return fault.From(err, fault.Limit)
	case err != nil:
		return fault.From(err, fault.Usage)
	}
	m.nameEntry()
	return nil
}

// limitsOf returns the limits of a module that is not installed yet, which are the home's.
func limitsOf(target project.Target, name string) (policies.Limits, error) {
	home, err := target.LoadHome()
	if err != nil {
		return policies.Limits{}, err
	}
	return cmp.Or(home.Integration(config.Home, name), &config.Integration{}).Limits.WithDefaults(), nil
}
