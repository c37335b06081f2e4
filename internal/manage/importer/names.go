package importer

import (
	"cmp"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/guests/skills"
)

// validName returns name if mcprt allows it, and otherwise the nearest one that it does.
func validName(name string) string {
	if config.CheckName(name) == nil {
		return name
	}
	name = cmp.Or(plainName(name), "server")
	if config.CheckName(name) != nil {
		return withSuffix(name, "server") // it is reserved
	}
	return name
}

const maxName = 64

// plainName keeps the letters and digits of text, in lower case and without accents, and
// one separator between each two runs of them.
func plainName(text string) string {
	const accented, bare = "àáâãäåçèéêëìíîïñòóôõöøùúûüýÿ", "aaaaaaceeeeiiiinoooooouuuuyy"
	var name []byte
	for _, r := range strings.ToLower(text) {
		if at := strings.IndexRune(accented, r); at >= 0 {
			r = rune(bare[at/len("à")])
		} else if !isWordCharacter(r) {
			r = '-'
		}
		if r != '-' && r != '_' || len(name) > 0 && name[len(name)-1] != '-' && name[len(name)-1] != '_' {
			name = append(name, byte(r))
		}
	}
	return cut(string(name), maxName)
}

func withSuffix(name, suffix string) string { return cut(name, maxName-1-len(suffix)) + "-" + suffix }

func cut(name string, size int) string { return strings.TrimRight(name[:min(len(name), size)], "-_") }

func shortHash(text string) string { return skills.Digest([]byte(text))[:6] }
