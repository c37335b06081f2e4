package policies

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

const maxName, keptOfLongName = 64, 51

// ModelName returns the name under which a model sees an integration's tool, such
// as notes__list_meetings. Every model API accepts it: it has at most 64 of a-z,
// 0-9, _ and -. Different tools may come to the same name.
func ModelName(integration, tool string) string {
	name := wholeName(integration, tool)
	if len(name) <= maxName {
		return name
	}
	return name[:keptOfLongName] + "_" + shortDigest(name)
}

// wholeName is ModelName before it is shortened.
func wholeName(integration, tool string) string { return namePrefix(integration) + namePart(tool) }

func namePrefix(integration string) string { return namePart(integration) + "__" }

var unfitForModels = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

func namePart(text string) string {
	part := strings.ToLower(strings.Trim(unfitForModels.ReplaceAllString(text, "_"), "_"))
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
