// Package modelname makes the names under which models see tools.
package modelname

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

// A name over MaxLength keeps its first KeptLength characters, and ends in a digest.
const (
	MaxLength  = 64
	KeptLength = 51
)

// Of returns the name of an integration's tool, such as notes__list_meetings.
func Of(integration, tool string) string {
	name := Whole(integration, tool)
	if len(name) <= MaxLength {
		return name
	}
	return name[:KeptLength] + "_" + shortDigest(name)
}

// Whole returns the name before it is shortened.
func Whole(integration, tool string) string { return Prefix(integration) + namePart(tool) }

// Prefix returns how the names of an integration's tools start.
func Prefix(integration string) string { return namePart(integration) + "__" }

// Unfit matches the characters that a model API may refuse in a name.
var Unfit = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

func namePart(text string) string {
	part := strings.ToLower(strings.Trim(Unfit.ReplaceAllString(text, "_"), "_"))
	switch {
	case part == "": // a name in another script, say
		return "mcp_" + shortDigest(text)
	case '0' <= part[0] && part[0] <= '9':
		return "mcp_" + part
	}
	return part
}

func shortDigest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}
