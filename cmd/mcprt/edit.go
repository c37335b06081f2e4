package main

import (
	"context"
	"slices"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
)

func builtinServers() []config.Server { return config.Builtins(integrations.Services(), demoCommand()) }

func isBuiltin(name string) bool {
	return slices.ContainsFunc(builtinServers(), func(s config.Server) bool { return s.Name == name })
}

// edit runs change on the home's config, or the project's, under the lock.
func edit(ctx context.Context, inProject bool, change func(config.Folder) error) error {
	places, err := project.Locate("", "")
	if err != nil {
		return err
	}
	unlock, err := config.Lock(ctx, places.Home)
	if err != nil {
		return err
	}
	defer unlock()
	if inProject {
		return places.EditProject(change)
	}
	return change(places.HomeFolder())
}

// foldersInUse returns the home, and the project if it is trusted. The error says why
// a project is left out.
func foldersInUse(places project.Places) ([]config.Folder, error) {
	folders := []config.Folder{places.HomeFolder()}
	if places.Project == "" {
		return folders, nil
	}
	trusted, err := project.Trusted(places.Home, places.Project)
	if err != nil {
		return folders, err
	}
	return append(folders, trusted.Folder()), nil
}
