package script

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/guests/skills/sources"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/script/syntax"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/spell"
)

// This file is the host's side of library/skill.js.

// A Skill is a skill's files, joined into one program. It is never changed.
type Skill struct {
	entry string
	lines *syntax.Map
	// loading is what the prelude's load takes.
	loading []byte
	// keys are the names that may be servers in the manifest.
	keys []string
}

// Bundle joins a skill's files. It runs none of their code.
func Bundle(ctx context.Context, parsers Parsers, set *sources.Set) (*Skill, error) {
	texts, err := set.Texts()
	if err != nil {
		return nil, err
	}
	program, mistake, err := parsers.parse(ctx, nil, func() (syntax.Program, *syntax.Error) { return syntax.Bundle(set.Entry, texts, set.Resolve) })
	if err != nil {
		return nil, err
	} else if mistake != nil {
		return nil, bundleError(mistake, set.Entry)
	}
	names, keys := program.Names()
	s := &Skill{entry: set.Entry, lines: program.Map}
	for key := range keys {
		if isGlobal(key) && key[0] >= 'a' && !isOutside(key) && key != "crypto" {
			s.keys = append(s.keys, key)
		}
	}
	s.loading, _ = rawjson.Marshal(map[string]any{"code": program.Code, "names": slices.Collect(maps.Keys(names))}) // strings always encode
	return s, nil
}

func bundleError(mistake *syntax.Error, entry string) error {
	e := fault.New(fault.GuestFault, "%s", fault.Excerpt(mistake.Text, maxMessage)).WithHint("correct the skill's code")
	if mistake.Kind == fault.Limit {
		e = fault.New(fault.Limit, "the code cannot be read, since %s", mistake.Text).WithHint("simplify it, split it into smaller files, or move its data to a .json file")
	} else if hint := pastedAdvice(mistake); hint != "" {
		e = e.WithHint("%s", hint)
	}
	return fault.In(e, placeIn(mistake.Place, entry))
}

// placeIn returns a file, which is entry unless the place names another, and any line.
func placeIn(at syntax.Place, entry string) string {
	if at.File != "" {
		entry = at.File
	}
	if at.Line > 0 {
		return entry + ":" + strconv.Itoa(at.Line)
	}
	return entry
}

// In returns the module in which the skill runs, which the caller must close. Its snapshot has the
// program compiled, but not run: top-level code runs in each call, and so sees that call's time.
func (s *Skill) In(engine *sandbox.Module) *sandbox.Module { return engine.With(s.loading) }

// PossibleServers returns the globals that the skill needs before its manifest is known.
func (s *Skill) PossibleServers() []string { return s.keys }

// misspeltKey takes keys joined by commas, a space and a word. It returns the key that the word misspells, or "".
// A word that is only a part of a key, as source is of resources, is no misspelling.
func misspeltKey(message string) string {
	const mostKeys, mostMissing = 16, 2
	keys, word, _ := strings.Cut(message, " ")
	if key := spell.Nearest(word, strings.SplitN(keys, ",", mostKeys)); len(key)-len(word) <= mostMissing {
		return key
	}
	return ""
}

var errNoPermissions = fault.New(fault.Denied, "a skill has no permissions while its top-level code runs").WithHint("make the call in an operation's run")

// ready ends the top-level code, and replies with the settings.
func (r *run) ready(ctx context.Context) sandbox.Reply {
	if r.Skill == nil || r.Host == nil {
		return r.reply(0, host.Result{}, errNoPermissions)
	}
	r.locked = false
	settings, err := r.Host.Do(ctx, host.Request{Method: host.GetSettings})
	return r.reply(0, settings, err)
}

// useState serves a request for the skill's state. A key that is not set is an empty text.
// The message has three lines of JSON: the request, the value and the old value. The last two may be empty.
func (r *run) useState(ctx context.Context, message []byte, clock *quota.Clock) sandbox.Reply {
	var req struct {
		Method host.Method
		Key    string
		// Least, unless 0, only asks whether a value of that many bytes could be stored.
		Least int
	}
	head, rest, _ := bytes.Cut(message, []byte("\n"))
	value, old, _ := bytes.Cut(rest, []byte("\n"))
	copyOf := func(line []byte) json.RawMessage { return append([]byte(nil), line...) } // nil for an empty line
	var result host.Result
	var err error
	switch {
	case r.Skill == nil || r.locked:
		err = errNoPermissions
	case json.Unmarshal(head, &req) != nil || req.Least == 0 && !req.Method.IsLocal() || len(value) > 0 && !rawjson.Valid(value):
		err = fault.New(fault.InvalidArguments, "the value cannot be stored as JSON")
	case req.Least != 0:
		clock.Await(func() { err = r.checkRoom(ctx, req.Key, req.Least) })
	default:
		clock.Await(func() {
			result, err = r.Host.Do(ctx, host.Request{Method: req.Method, Name: req.Key, Arguments: copyOf(value), Old: copyOf(old)})
		})
	}
	if err != nil {
		r.refusals++
		if r.refusals > r.Limits.Calls { // which bounds the errors that the host must remember
			err = r.overMaxCalls()
		}
	}
	return r.reply(0, result, err)
}

// checkRoom returns an error if a value of that many bytes cannot be stored. A value that is over
// a limit which was lowered may still replace a longer value.
func (r *run) checkRoom(ctx context.Context, key string, least int) error {
	if int64(least) <= int64(r.Limits.StateSize) {
		return nil
	}
	old, err := r.Host.Do(ctx, host.Request{Method: host.GetState, Name: key})
	if err != nil || least <= len(old.JSON) {
		return err
	}
	return fault.New(fault.Limit, "the state would take at least %d bytes, over its max_state_size of %s", least, r.Limits.StateSize)
}
