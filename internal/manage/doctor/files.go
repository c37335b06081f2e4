package doctor

import (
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
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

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
		s.warn("files", "the cache cannot be written, so every call compiles its guest again: "+err.Error(),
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
