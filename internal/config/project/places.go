package project

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
)

// dirName is the name of a project's folder, and of the default home.
const dirName = ".mcprt"

// Places says where mcprt's files are. Its paths are absolute.
type Places struct {
	Home string
	// Project is the nearest project folder at or above WorkDir, or "".
	Project  string
	WorkDir  string
	UserHome string // "" if the user has none
}

// Locate finds the places. An empty home means $MCPRT_HOME or else ~/.mcprt,
// and an empty workDir the current directory.
func Locate(home, workDir string) (Places, error) {
	var p Places
	p.UserHome, _ = os.UserHomeDir()
	home = cmp.Or(home, os.Getenv("MCPRT_HOME"))
	if home == "" {
		if p.UserHome == "" {
			return p, fault.New(fault.Config, "there is no home directory for mcprt's files").WithHint("set MCPRT_HOME to a folder")
		}
		home = filepath.Join(p.UserHome, dirName)
	}
	// No shell has expanded the ~ in a value from a client's JSON or a service's unit file.
	if rest, ok := files.CutHome(home); ok && p.UserHome != "" {
		home = filepath.Join(p.UserHome, rest)
	}
	var homeErr, workErr error
	p.Home, homeErr = filepath.Abs(home)
	p.WorkDir, workErr = filepath.Abs(workDir)
	if err := errors.Join(homeErr, workErr); err != nil {
		return p, fault.New(fault.Config, "cannot find the working directory: %w", err)
	}
	return p.Now(), nil
}

// Now returns p with the project that there is now.
func (p Places) Now() Places {
	p.Project = ""
	for dir := p.WorkDir; p.Project == ""; dir = filepath.Dir(dir) {
		candidate := filepath.Join(dir, dirName)
		if info, err := os.Stat(candidate); err == nil && info.IsDir() && !p.isHome(candidate) {
			p.Project = candidate
		} else if dir == filepath.Dir(dir) {
			break
		}
	}
	return p
}

// ConfigFiles returns every file that decides what the config is. Some may not exist.
func (p Places) ConfigFiles() []string {
	paths := append(config.Files(p.Home), filepath.Join(p.Home, trustFile))
	if p.Project == "" {
		return paths
	}
	return append(paths, config.Files(p.Project)...)
}

// HomeFolder returns the home as a source of config and skills.
func (p Places) HomeFolder() config.Folder {
	return config.Folder{Scope: config.Home, Dir: p.Home, Read: files.Read}
}

// Unchecked returns the project folder dir as a source of config and skills, whether or not
// the user trusts it.
func Unchecked(dir string) config.Folder {
	return config.Folder{Scope: config.Project, Dir: dir, Read: files.Read}
}

// FoldersInUse returns the home, and the project if it is trusted. The error says why the
// project is left out.
func (p Places) FoldersInUse() ([]config.Folder, error) {
	folders := []config.Folder{p.HomeFolder()}
	if p.Project == "" {
		return folders, nil
	}
	trusted, err := Trusted(p.Home, p.Project)
	if err != nil {
		return folders, err
	}
	return append(folders, trusted.Folder()), nil
}

// isHome reports whether dir is a home. ~/.mcprt is one even while MCPRT_HOME points elsewhere.
func (p Places) isHome(dir string) bool {
	if dir == p.Home { // the usual case, which must be quick, since every call checks it
		return true
	}
	dir = files.RealPath(dir)
	return dir == files.RealPath(p.Home) || p.UserHome != "" && dir == files.RealPath(filepath.Join(p.UserHome, dirName))
}
