// Package doctor runs the checks of "mcprt doctor", and returns its findings. It prints nothing.
package doctor

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/stores"
)

// A Status is the verdict of a check.
type Status string

// The verdicts. Their strings are part of the command line's output.
const (
	OK      Status = "ok"
	Skipped Status = "skipped"
	Warning Status = "warning" // it works, but not as safely or as fully as it might
	Failed  Status = "error"
)

// A Finding is one line of the report. Its text may quote a server or a guest.
type Finding struct {
	Check string `json:"check"`
	// Name is the integration that the finding is about, or "".
	Name   string `json:"integration"`
	Status Status `json:"status"`
	// Kind is set if the check failed.
	Kind    fault.Kind `json:"kind,omitempty"`
	Message string     `json:"message"`
	// Hint names the fix. Every warning and failure has one.
	Hint string `json:"hint"`
}

// Failures returns the findings of the checks that failed.
func Failures(findings []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Status != Failed })
}

// A report collects the findings on one integration, or on the setup if name is "".
type report struct {
	name     string
	findings []Finding
}

func (r *report) add(check string, status Status, message, hint string) {
	r.findings = append(r.findings, Finding{Check: check, Name: r.name, Status: status, Message: message, Hint: hint})
}

func (r *report) pass(check, message string)       { r.add(check, OK, message, "") }
func (r *report) skip(check, message string)       { r.add(check, Skipped, message, "") }
func (r *report) warn(check, message, hint string) { r.add(check, Warning, message, hint) }

// fail records an error. hint is used if the error has no fix of its own.
func (r *report) fail(check string, err error, hint string) {
	e := fault.From(err, fault.Config)
	r.findings = append(r.findings, Finding{Check: check, Name: r.name, Status: Failed, Kind: e.Kind, Message: e.Message, Hint: cmp.Or(e.Hint(), hint)})
}

func (r *report) hasFailed() bool { return len(Failures(r.findings)) > 0 }

// A setup is the user's files, and the report on all that belongs to no integration.
type setup struct {
	report
	opts    core.Options
	places  project.Places
	stores  *stores.Stores
	folders []config.Folder // the home, and the project if it is trusted
	config  *config.Config  // empty if it cannot be read

	// Each of these says why that part cannot be used, or is nil.
	trustErr, configErr, auditErr, loginsErr error
}

// environment returns what a call from this process would resolve an entry against.
func (s *setup) environment() config.Environment {
	return config.Environment{
		LookupEnv: os.LookupEnv, WorkDir: s.places.WorkDir, UserHome: s.places.UserHome,
		Home: s.places.Home, ServersDir: s.opts.ServersDir, ConfigFile: s.opts.ConfigFile,
	}
}

// Examine checks the setup, and then each integration. With names it checks only those
// integrations, and reports only the failures of the setup.
func Examine(ctx context.Context, opts core.Options, names []string) ([]Finding, error) {
	places, err := project.Locate(opts.Home, opts.WorkDir)
	if err != nil {
		return nil, err
	}
	s := &setup{opts: opts, places: places, stores: stores.Open(places.Home, opts.ConfigFile)}
	defer s.stores.Close()
	s.folders, s.trustErr = places.FoldersInUse()
	s.config, s.configErr = config.Load(config.Builtins(integrations.Services(), opts.DemoCommand), s.folders, opts.ConfigFile)
	s.config = cmp.Or(s.config, &config.Config{})

	// These checks run even if the config does not parse.
	s.checkConfig()
	s.checkProject()
	s.checkFiles()
	s.checkStores(ctx)
	s.checkSkillFolders()
	s.checkEngine()
	s.checkDaemon(ctx)
	if len(names) > 0 {
		s.findings = Failures(s.findings)
	}
	if s.configErr != nil {
		s.skip("connection", "no server or integration is checked until the config can be read")
		return s.findings, nil
	}

	opened, err := core.Open(opts)
	if err != nil {
		s.fail("config", err, "correct the config")
		return s.findings, nil
	}
	err = s.checkIntegrations(ctx, opened.Session(), names)
	if err := opened.Close(); err != nil {
		s.fail("credentials", err, "run mcprt doctor again")
	}
	if ctx.Err() != nil {
		return nil, fault.Interrupted(ctx)
	}
	return s.findings, err
}
