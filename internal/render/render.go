// Package render turns an untrusted MCP result into a response that fits a
// model's context: it selects the content, saves it if it is too large, and
// fits a preview to the limits.
package render

import (
	"context"
	"encoding/json"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/policies"
)

const (
	unavailable = "[Full MCP result unavailable.]"
	notSaved    = "[MCP processing limit exceeded; full result not saved.]"
)

// Render returns compact, valid JSON within the policy's limits, whatever result
// holds. If a full result could not be written, the response says so, and
// unsaved gives the reason for the log. With a nil writer, results go to private files.
func Render(ctx context.Context, policy policies.Results, writer policies.ResultWriter, result json.RawMessage) (rendered json.RawMessage, unsaved error) {
	policy = usable(policy)
	s := choose(policy, result, nil)
	if whole := s.whole(s.structuredAsText); s.holds(whole) {
		return whole.json(), nil
	}
	marker, unsaved := save(ctx, s, 0, writer)
	return s.fit(marker).json(), unsaved
}

// save writes the full result to any directory of the policy's, and returns the marker that says how that went.
func save(ctx context.Context, s *selection, shownMedia int, writer policies.ResultWriter) (string, error) {
	if s.policy.Directory == "" {
		return "", nil
	} else if s.incomplete {
		return notSaved, nil
	}
	if err := checkDirectory(s.policy); err != nil {
		return unavailable, err
	}
	content, ok := s.file(shownMedia)
	if !ok {
		return notSaved, nil
	}
	keeper, ok := writer.(*Keeper)
	if !ok {
		keeper = &Keeper{ResultWriter: writer}
	}
	path, err := keeper.write(ctx, s.policy.Directory, content)
	if err != nil {
		return unavailable, err
	}
	return reference(path), nil
}

func reference(path string) string {
	return "[Full MCP result: " + string(appendQuoted(nil, path)) + "]"
}

// writeFile creates a file that is private to the user, whole or not at all. It never replaces a file.
func writeFile(ctx context.Context, path string, content []byte) error {
	switch err := files.Create(ctx, path, content); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fault.Interrupted(ctx)
	default:
		return fault.New(fault.Config, "cannot save a full result: %w", err).
			WithHint("check that %s is a folder that you can write to, on a disk with space", filepath.Dir(path))
	}
}
