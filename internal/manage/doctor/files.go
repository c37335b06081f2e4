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

// A guarded file is one that other users must not change, and perhaps not read.
type guarded struct {
	path string
	// ifRead is the verdict if they can read it, and holds says what they would see.
	ifRead Status
	holds  string
}

// Files checks who can read and change the home's files, and any config that has a
// secret written out. gateway is the gateway's directory. It changes nothing.
func Files(home, gateway string, c *config.Config) []Finding {
	subject, cache := Subject{Check: "files"}, filepath.Join(home, "cache")
	list := []guarded{
		{home, Warning, "mcprt's files"},
		{filepath.Join(home, "auth.json"), Failed, "your logins"},
		{filepath.Join(gateway, "token"), Failed, "the gateway's token"},
		{filepath.Join(gateway, "key"), Failed, "the gateway's key"},
		{c.Audit(home).Path, Warning, "a record of your calls"},
		{cache, Warning, "your servers' lists of tools"},
	}
	secrets := secretsByFile(c)
	for _, path := range slices.Sorted(maps.Keys(secrets)) {
		list = append(list, guarded{path, Failed, "secrets (" + fault.Excerpt(strings.Join(secrets[path], ", "), 200) + ")"})
	}
	for _, name := range []string{config.TOMLFile, config.JSONFile, "trust.json", skills.Dir} {
		if path := filepath.Join(home, name); secrets[path] == nil {
			list = append(list, guarded{path: path, ifRead: OK})
		}
	}

	var findings []Finding
	for _, file := range list {
		if finding, found := file.check(subject); found && runtime.GOOS != "windows" {
			findings = append(findings, finding)
		}
	}
	if err := folderWritable(cache); err != nil {
		findings = append(findings, subject.Warn("the cache cannot be written, so every call compiles its guest again: "+err.Error(),
			"remove "+terminal.Quote(cache)+", or make it a folder that you can write in"))
	}
	switch {
	case findings != nil:
		return findings
	case runtime.GOOS == "windows":
		return []Finding{subject.Skipped("Windows has no file modes to check", "")}
	}
	return []Finding{subject.Passed("no other user can read or change what matters in %s", home)}
}

func (g guarded) check(subject Subject) (Finding, bool) {
	info, err := os.Stat(g.path)
	if err != nil {
		return Finding{}, false // whatever needs it will say so
	}
	mode, fix := info.Mode().Perm(), "run: chmod go-rwx "+terminal.Quote(g.path)
	read := fmt.Sprintf("other users can read %s (mode %o), which holds %s", g.path, mode, g.holds)
	changed := fmt.Sprintf("other users can change %s (mode %o)", g.path, mode)
	switch {
	case mode&0o002 != 0:
		return subject.Fail(errors.New(changed), fix), true
	case mode&0o044 != 0 && g.ifRead == Failed:
		return subject.Fail(errors.New(read), fix), true
	case mode&0o020 != 0: // many systems give each user a group of their own
		return subject.Warn(changed+", if they are in its group", fix), true
	case mode&0o044 != 0 && g.ifRead == Warning:
		return subject.Warn(read, fix), true
	}
	return Finding{}, false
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

// AuditLog checks that the log at path can be written, and adds nothing to it.
func AuditLog(path string) Finding {
	subject := Subject{Check: "audit"}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		err = folderWritable(filepath.Dir(path))
	case !info.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	default:
		var file *os.File
		if file, err = os.OpenFile(path, os.O_RDWR, 0); err == nil {
			err = file.Close()
		}
	}
	if err != nil {
		return subject.Fail(fault.New(fault.Denied, "%s cannot be written, so every call is refused: %w", path, err),
			"make it a file that you can write, or set path under [audit] in the home's config")
	}
	return subject.Passed("%s can be written", path)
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
