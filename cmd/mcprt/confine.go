package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/launch"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/upstream/confine"
	"github.com/mcprt/mcprt/policies"
)

// confineFlags holds the flags of "mcprt add" that write confine.
type confineFlags struct {
	on bool
	policies.Confinement
}

func (c *confineFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&c.on, "confine", false, "hold the command to the folders among its arguments, with no network (Linux)")
	flags.StringArrayVar(&c.Read, "confine-read", nil, "confine it, and let it read this `FOLDER` (repeatable)")
	flags.StringArrayVar(&c.Write, "confine-write", nil, "confine it, and let it change this `FOLDER` (repeatable)")
	flags.BoolVar(&c.Network, "confine-network", false, "confine it, and let it use the network")
}

// chooseConfinement sets the server's confine. Unless the flags name folders, the server gets the folders
// among its arguments: to change, or with --read-only to read.
func (f *addFlags) chooseConfinement(folder config.Folder) error {
	c, s := f.confine.Confinement, &f.server
	namesFolders := len(c.Read)+len(c.Write) > 0
	if !f.confine.on && !c.Network && !namesFolders {
		return nil
	}
	if s.Command == "" {
		return fault.New(fault.Usage, "only a server with a command can be confined").WithHint("leave out --confine")
	}
	if slices.Contains(slices.Concat(c.Read, c.Write), "") {
		return fault.New(fault.Usage, "a folder to confine the server to is empty").WithHint("give --confine-read and --confine-write a path")
	}
	switch {
	case namesFolders:
	case f.filter.ReadOnly:
		c.Read = foldersAmong(s.Args)
	default:
		c.Write = foldersAmong(s.Args)
	}
	for _, paths := range [][]string{c.Read, c.Write} {
		for i, path := range paths {
			paths[i] = lasting(path, folder)
		}
	}
	s.Confine = &c
	f.notes = append(f.notes, "It is "+phrase.Confined(c)+". To allow more, set confine.read, confine.write or confine.network in its entry.")
	if err := confine.Available(); err != nil {
		f.notes = append(f.notes, "It will not start here: this system cannot enforce confine.")
	}
	return nil
}

// foldersAmong returns the arguments that are paths of folders with the server's data. A bare word does not
// count, since a cloned repository can hold a folder of any name. Nor does a folder that holds the server's code.
func foldersAmong(args []string) (folders []string) {
	home, _ := os.UserHomeDir() // without one, a path with ~ is not found
	for i, arg := range args {
		flag, path := "", arg
		if name, value, joined := strings.Cut(arg, "="); joined && strings.HasPrefix(arg, "-") {
			flag, path = name, value
		} else if i > 0 {
			flag = args[i-1]
		}
		isCode := slices.Contains([]string{"--directory", "--project", "--prefix"}, flag) && slices.Contains(args[i:], "run")
		here := path
		if rest, inHome := files.CutHome(path); inHome && home != "" {
			here = home + rest
		}
		info, err := os.Stat(here)
		isFolder := err == nil && info.IsDir() && (strings.Contains(filepath.ToSlash(here), "/") || launch.IsDotted(path))
		if (isFolder || strings.HasPrefix(path, "${workdir}")) && !isCode && !slices.Contains(folders, path) {
			folders = append(folders, path)
		}
	}
	return folders
}

// lasting returns a path that goes on meaning what it means in the current folder. In a project it is
// relative to the root, so that the file can be shared.
func lasting(path string, folder config.Folder) string {
	whole, err := filepath.Abs(path)
	if err != nil || launch.IsAnchored(path) {
		return path
	}
	if relative, err := filepath.Rel(filepath.Dir(folder.Dir), whole); err == nil && folder.Scope == config.Project {
		return config.Escape(filepath.ToSlash(relative))
	}
	return config.Escape(whole)
}
