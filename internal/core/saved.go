package core

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
)

// This file lets a script load a result that was too large for its reader, and was saved.

// resultOwner returns whose a result of the integration is, or that of a script if integration is "".
func (s *Session) resultOwner(integration string) render.Owner {
	owner := render.Owner{Account: s.account.Key, Integration: integration}
	if s.only != nil || len(s.restrictions) > 0 {
		terms, _ := json.Marshal([]any{s.only, s.restrictions}) // plain fields always encode
		owner.Terms = string(terms)
	}
	return owner
}

// resultWriter returns the writer that saves a result of the integration, if that is too large.
func (c *Call) resultWriter(integration string, value render.Value) *render.Keeper {
	s := c.session
	return &render.Keeper{ResultWriter: s.core.opts.ResultWriter, Owner: s.resultOwner(integration), Value: value, Saved: c.labelSaved}
}

// seesAllOf reports whether the session could have got any result of the integration, or of any script if integration is "".
func (s *Session) seesAllOf(integration string) bool {
	if integration == "" {
		return s.only == nil && len(s.restrictions) == 0
	}
	return (s.only == nil || slices.Contains(s.only, integration)) && s.restrictions.AllowWhole(integration) && !s.restrictions.ReadOnly()
}

// loadSaved returns the value of the result that a marker names. byID is a front end's own store, or nil.
func (c *Call) loadSaved(ctx context.Context, marker string, byID func(id string) ([]byte, error)) (Result, error) {
	name := savedName(marker)
	value, err := c.findSaved(name, byID)
	switch pathError, isPath := errors.AsType[*fs.PathError](err); {
	case errors.Is(err, fs.ErrNotExist):
		return Result{}, fault.New(fault.NotFound, "this caller has no saved result %q; it may have expired", fault.Excerpt(name, 300)).
			WithHint("give read_result the id or the path from a [Full MCP result: …] marker")
	case errors.Is(err, render.ErrNoValue):
		return Result{}, fault.New(fault.NotFound, "the saved result cannot be loaded, since %w", err).WithHint("read it as text, or make the call in the script")
	case isPath: // its path is not for a client of the gateway
		return Result{}, fault.New(fault.Config, "cannot read the saved result: %w", pathError.Err)
	case err == nil:
		err = c.readSaved(ctx, name)
	}
	return Result{JSON: value.JSON, Text: value.Text}, err
}

func (c *Call) findSaved(name string, byID func(id string) ([]byte, error)) (render.Value, error) {
	if byID != nil { // the clients of a gateway have none of the files in its user's directories
		saved, err := byID(name)
		value, ok := render.ValueOf(saved)
		if err == nil && !ok {
			err = render.ErrNoValue
		}
		return value, err
	}
	for _, integration := range append(c.names(), "") {
		policy, _ := c.resultPolicy(integration) // a policy with a mistake has saved nothing
		value, err := render.Load(policy, c.session.resultOwner(integration), c.session.seesAllOf(integration), name)
		if !errors.Is(err, fs.ErrNotExist) {
			return value, err
		}
	}
	return render.Value{}, fs.ErrNotExist
}

// savedName returns the id or the path in a marker, of which a model may give any part.
func savedName(marker string) string {
	if at := strings.LastIndex(marker, "[Full MCP result: "); at >= 0 {
		marker = strings.TrimSuffix(strings.TrimSpace(marker[at+len("[Full MCP result: "):]), "]")
	}
	var path string
	if json.Unmarshal([]byte(marker), &path) == nil {
		return path
	}
	marker = strings.TrimSpace(marker)
	for _, word := range []string{"call ", "read_result ", "id="} {
		marker = strings.TrimPrefix(marker, word)
	}
	return marker
}
