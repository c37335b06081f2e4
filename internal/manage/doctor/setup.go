package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/daemon"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/script/engine"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// checkConfig is the first check, so the report holds only its findings.
func (s *setup) checkConfig() {
	var paths []string
	load := func(what string, folders []config.Folder, extra string) {
		if _, err := config.Load(nil, folders, extra); err != nil {
			s.fail("config", err, "make "+what+" readable, as text of at most 4MiB")
		}
	}
	for _, folder := range s.folders {
		if s.configErr != nil { // that error names only the first broken file
			load("the config in "+folder.Dir, []config.Folder{folder}, "")
		}
		for _, path := range config.Files(folder.Dir) {
			if _, err := os.Stat(path); err == nil {
				paths = append(paths, path)
			}
		}
	}
	if extra := s.opts.ConfigFile; extra != "" {
		load(extra, nil, extra)
		paths = append(paths, extra)
	}
	for _, warning := range s.config.Warnings {
		s.warn("config", warning.Message, warning.Hint())
	}
	switch {
	case s.findings != nil:
	case s.configErr != nil:
		s.fail("config", s.configErr, "correct the config")
	case paths == nil:
		s.pass("config", "there is none yet; mcprt import or mcprt add starts one")
	default:
		s.pass("config", "read "+strings.Join(paths, ", "))
	}
}

func (s *setup) checkProject() {
	switch {
	case s.places.Project == "":
	case errors.Is(s.trustErr, fault.Denied): // only a warning, since the user may mean to leave it untrusted
		why := fault.From(s.trustErr, fault.Denied)
		s.warn("project", why.Message, why.Hint())
	case s.trustErr != nil:
		s.fail("project", s.trustErr, "make "+s.places.Project+" readable")
	default:
		s.pass("project", s.places.Project+" is trusted")
	}
}

// checkAudit checks that the audit log can be written, and adds nothing to it.
func (s *setup) checkAudit() {
	path := s.config.Audit(s.places.Home).Path
	s.auditErr = fileWritable(path)
	if s.auditErr != nil {
		s.fail("audit", fault.New(fault.Denied, "%s cannot be written, so every call is refused: %w", path, s.auditErr),
			"make it a file that you can write, or set path under [audit] in the home's config")
		return
	}
	s.pass("audit", path+" can be written")
}

// checkLogins finds a damaged file of logins, which would go unnoticed if no server needs a login.
func (s *setup) checkLogins(ctx context.Context) {
	_, s.loginsErr = s.stores.Logins.Load(ctx, "any")
	if s.loginsErr != nil {
		s.fail("credentials", s.loginsErr, "repair auth.json, or move it away and log in again")
	}
}

// checkSkillFolders finds the files and folders that look like skills, and are ignored.
func (s *setup) checkSkillFolders() {
	for _, folder := range s.folders {
		dir := filepath.Join(folder.Dir, skills.Dir)
		names, err := skills.Names(dir)
		if err != nil {
			s.fail("skill", err, "make "+dir+" a folder that you can read")
		}
		for _, name := range names {
			r, path := report{name: name}, filepath.Join(dir, name)
			switch info, err := os.Stat(path); {
			case err != nil || skills.Find(dir, name) != nil:
			case info.IsDir():
				r.warn("skill", path+" is ignored, because it holds no .wasm file and no entry", "put its module there, as a .wasm file, "+name+".ts or index.ts, or remove the folder")
			case skills.NameOf(strings.ToLower(name)) != strings.ToLower(name):
				r.warn("skill", path+" is ignored, because its ending is not in lower case", "rename it to "+strings.ToLower(name))
			}
			s.findings = append(s.findings, r.findings...)
		}
	}
}

func (s *setup) checkEngine() {
	if engine.Bundled() {
		s.pass("engine", engine.Package+" is built in")
	} else if _, err := os.Lstat(engine.Path(s.places.Home)); err != nil {
		s.skip("engine", "not installed; npm gets it on first need, or run: mcprt engine install")
	} else if _, err := engine.Load(s.places.Home); err != nil {
		s.fail("engine", err, "")
	} else {
		s.pass("engine", engine.Package+" is installed")
	}
}

func (s *setup) checkDaemon(ctx context.Context) {
	conn, err := daemon.In(s.places.Home).Dial(ctx)
	if err == nil {
		defer conn.Close()
		err = conn.Usable()
	}
	if err == nil {
		s.pass("daemon", fmt.Sprintf("process %d serves the calls", conn.PID))
	} else if !errors.Is(err, daemon.ErrAbsent) {
		problem := fault.From(err, fault.Config)
		s.warn("daemon", "calls do not use it: "+problem.Message, problem.Hint())
	}
}

// A privateFile is a file that other users must not change, and perhaps must not read.
type privateFile struct {
	path string
	// ifRead is the verdict if other users can read the file, and holds says what they would see.
	ifRead Status
	holds  string
}

// checkFiles checks who can read and change the home's files, and each config file that has
// a secret written out. It changes nothing.
func (s *setup) checkFiles() {
	home := s.places.Home
	cache, gateway := filepath.Join(home, "cache"), filepath.Join(home, "gateway")
	if settings, err := config.LoadGateway(home, s.opts.ConfigFile); err == nil { // checkConfig reports a mistake there
		gateway = settings.Directory
	}
	list := []privateFile{
		{home, Warning, "mcprt's files"},
		{filepath.Join(home, "auth.json"), Failed, "your logins"},
		{filepath.Join(gateway, "token"), Failed, "the gateway's token"},
		{filepath.Join(gateway, "key"), Failed, "the gateway's key"},
		{s.config.Audit(home).Path, Warning, "a record of your calls"},
		{cache, Warning, "your servers' lists of tools"},
	}
	secrets := secretsByFile(s.config)
	for _, path := range slices.Sorted(maps.Keys(secrets)) {
		list = append(list, privateFile{path, Failed, "secrets (" + fault.Excerpt(strings.Join(secrets[path], ", "), 200) + ")"})
	}
	for _, name := range []string{config.TOMLFile, config.JSONFile, "trust.json", skills.Dir} {
		if path := filepath.Join(home, name); secrets[path] == nil {
			list = append(list, privateFile{path: path, ifRead: OK})
		}
	}

	earlier := len(s.findings)
	for _, file := range list {
		s.checkMode(file)
	}
	if err := folderWritable(cache); err != nil {
		s.warn("files", "the cache cannot be written, so every call compiles its code again: "+err.Error(),
			"remove "+terminal.Quote(cache)+", or make it a folder that you can write in")
	}
	switch {
	case len(s.findings) > earlier:
	case runtime.GOOS == "windows":
		s.skip("files", "Windows has no file modes to check")
	default:
		s.pass("files", "no other user can read or change what matters in "+home)
	}
}

func (s *setup) checkMode(file privateFile) {
	info, err := os.Stat(file.path)
	if err != nil || runtime.GOOS == "windows" { // a missing file is reported by the check that needs it
		return
	}
	mode, fix := info.Mode().Perm(), "run: chmod go-rwx "+terminal.Quote(file.path)
	read := fmt.Sprintf("other users can read %s (mode %o), which holds %s", file.path, mode, file.holds)
	changed := fmt.Sprintf("other users can change %s (mode %o)", file.path, mode)
	switch {
	case mode&0o002 != 0:
		s.fail("files", errors.New(changed), fix)
	case mode&0o044 != 0 && file.ifRead == Failed:
		s.fail("files", errors.New(read), fix)
	case mode&0o020 != 0: // many systems give each user a group of their own
		s.warn("files", changed+", if they are in its group", fix)
	case mode&0o044 != 0 && file.ifRead == Warning:
		s.warn("files", read, fix)
	}
}

// secretsByFile returns the keys that have a secret written out.
func secretsByFile(c *config.Config) map[string][]string {
	secrets := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Servers)) {
		server := c.Servers[name]
		if _, keys := server.Masked(); server.File != "" {
			for _, key := range keys {
				secrets[server.File] = append(secrets[server.File], name+"."+key)
			}
		}
	}
	return secrets
}

// fileWritable returns nil if the file at path can be written, or can be made.
func fileWritable(path string) error {
	if info, err := os.Stat(path); err != nil {
		return folderWritable(filepath.Dir(path))
	} else if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

// folderWritable returns nil if a file can be made in dir, or dir itself can be.
func folderWritable(dir string) error {
	probe, err := os.CreateTemp(dir, ".doctor-*")
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		return folderWritable(parent)
	} else if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", dir, failure.Err) // without the probe's name
	} else if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}
