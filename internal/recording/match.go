package recording

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file compares requests, and explains why a recording has no answer to a request.

// redacted is what takes a secret's place.
const redacted = "[REDACTED]"

// key is the same for requests that differ only in spacing, escapes and the order of members.
func (e *exchange) key() string {
	return fmt.Sprintf("%s %s %s %s", rawjson.String(e.Server), e.Method, rawjson.String(e.Name), rawjson.Canonical(e.Arguments))
}

// matchesScrubbed reports whether key is the recorded key, with any text where that had a secret.
func matchesScrubbed(recorded, key string) bool {
	if !strings.Contains(recorded, redacted) {
		return false
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(recorded), regexp.QuoteMeta(redacted), `(?:[^"\\]|\\.)*`)
	matches, _ := regexp.MatchString(`\A`+pattern+`\z`, key) // a pattern that is too large matches nothing
	return matches
}

// String returns the request, for a message.
func (e *exchange) String() string {
	const longest = 600
	return strings.TrimSpace(fmt.Sprintf("%s %s %s %s", e.Method, e.Server, fault.Excerpt(e.Name, longest), fault.Excerpt(string(rawjson.Canonical(e.Arguments)), longest)))
}

// unrecorded returns the error for a request that is like none of the exchanges.
func unrecorded(asked exchange, recorded []exchange) *fault.Error {
	message := "the recording has no such request\nasked:   " + asked.String()
	var nearest *exchange
	var differing []string
	fewest := 0
	for i := range recorded {
		other := &recorded[i]
		paths := differences("", asked.Arguments, other.Arguments, 0)
		distance := min(len(paths), 99)
		if other.Method != asked.Method || other.Name != asked.Name {
			distance, paths = distance+100, nil
		}
		if other.Server != asked.Server {
			distance += 200
		}
		if nearest == nil || distance < fewest {
			nearest, differing, fewest = other, paths, distance
		}
	}
	if nearest != nil {
		message += "\nnearest: " + nearest.String()
	}
	if len(differing) > 0 {
		message += "\nthey differ in " + fault.Excerpt(strings.Join(differing, ", "), 200)
	}
	return missing("%s", message)
}

// differences returns the paths at which two values differ.
func differences(path string, a, b json.RawMessage, depth int) (paths []string) {
	const deepest = 4
	var ofA, ofB map[string]json.RawMessage
	if depth == deepest || json.Unmarshal(a, &ofA) != nil || json.Unmarshal(b, &ofB) != nil || ofA == nil || ofB == nil {
		if path == "" || bytes.Equal(rawjson.Canonical(a), rawjson.Canonical(b)) {
			return nil
		}
		return []string{path[1:]}
	}
	both := maps.Clone(ofA)
	maps.Copy(both, ofB)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		paths = append(paths, differences(path+"."+name, ofA[name], ofB[name], depth+1)...)
	}
	return paths
}

func missing(format string, args ...any) *fault.Error {
	return fault.New(fault.NotFound, format, args...).WithHint("if the change is meant, record the run again with --record")
}
