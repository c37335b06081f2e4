package pins

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
)

// This file turns what a server has sent into the text that is pinned.

// instructions is the name under which a server's instructions are pinned, as a JSON string. No tool has it.
const instructions = ""

// A definition is a tool's JSON in one spelling, with placeholders for what differs between machines.
type definition struct {
	Digest digest `json:"digest"`
	Text   string `json:"text"`
}

// A digest is the SHA-256 of a definition's text. If the text has placeholders, a space and the
// SHA-256 of the text without them follow. That is for an example, such as /tmp/a.txt,
// which is taken for the working folder on only some days.
type digest string

func digestOf(text []byte) digest {
	sum := sha256.Sum256(text)
	return digest(base64.RawURLEncoding.EncodeToString(sum[:]))
}

func (d digest) parts() (masked, exact string) {
	masked, exact, _ = strings.Cut(string(d), " ")
	return masked, cmp.Or(exact, masked)
}

func (d digest) matches(other digest) bool {
	masked, exact := d.parts()
	otherMasked, otherExact := other.parts()
	return d != "" && (masked == otherMasked || exact == otherExact)
}

// canonical sorts the keys, and drops the spacing. JSON with a repeated key keeps its order, which decides its meaning.
func canonical(raw []byte) []byte {
	text := jsontext.Value(bytes.Clone(raw))
	if text.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil {
		return rawjson.Compact(raw)
	}
	return text
}

// A mask replaces the folders and ports of this machine.
type mask struct {
	folders []folder // longest first
}

// A folder's path is spelled as in a JSON string.
type folder struct{ path, placeholder []byte }

func newMask(given []string, userHome string) mask {
	var m mask
	add := func(path, placeholder string) {
		if path = strings.TrimRight(path, `/\`); len(path) > len("C:") {
			quoted := canonical(rawjson.String(path))
			m.folders = append(m.folders, folder{quoted[1 : len(quoted)-1], []byte(placeholder)})
		}
	}
	for _, path := range given {
		add(path, "${path}")
	}
	add(userHome, "${home}")
	slices.SortStableFunc(m.folders, func(a, b folder) int { return len(b.path) - len(a.path) })
	return m
}

// Each pattern starts with a literal, which makes the search quick.
var ports = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		regexp.MustCompile(`(localhost:)\d{2,5}\b`), regexp.MustCompile(`(127\.0\.0\.1:)\d{2,5}\b`),
		regexp.MustCompile(`(0\.0\.0\.0:)\d{2,5}\b`), regexp.MustCompile(`(\[::1\]:)\d{2,5}\b`),
		regexp.MustCompile(`( port )\d{2,5}\b`), regexp.MustCompile(`(Port:? )\d{2,5}\b`),
	}
})

// gatewayMarks are the ids of the mcprt gateways that a tool has come through. They differ between machines.
var gatewayMarks = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`("` + upstream.Via + `":)\[(?:"[0-9a-f]{16}",?){1,8}\]`)
})

func (m mask) define(raw []byte) definition {
	exact := canonical(raw)
	text := exact
	for _, f := range m.folders {
		text = f.replace(text)
	}
	for _, port := range ports() {
		if port.Match(text) {
			text = port.ReplaceAll(text, []byte("${1}$${port}"))
		}
	}
	if gatewayMarks().Match(text) {
		text = gatewayMarks().ReplaceAll(text, []byte("${1}[]"))
	}
	d := definition{digestOf(text), string(text)}
	if !bytes.Equal(text, exact) {
		d.Digest += " " + digestOf(exact)
	}
	return d
}

// replace leaves the path alone where it is only a part of a longer name.
func (f folder) replace(text []byte) []byte {
	isInName := func(c byte) bool {
		return c == '_' || c == '-' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
	}
	var replaced []byte
	for {
		before, after, found := bytes.Cut(text, f.path)
		if !found && replaced == nil {
			return text
		} else if !found {
			return append(replaced, text...)
		}
		n := len(before)
		followsName := n > 0 && isInName(before[n-1]) && (n < 2 || before[n-2] != '\\') // \n is no name
		if followsName || len(after) > 0 && isInName(after[0]) {
			replaced = append(append(replaced, before...), f.path...)
		} else {
			replaced = append(append(replaced, before...), f.placeholder...)
		}
		text = after
	}
}

// isReadOnly reads the mark as a catalogue does.
func isReadOnly(text string) bool {
	var tool struct{ Annotations struct{ ReadOnlyHint bool } }
	_ = json.Unmarshal([]byte(text), &tool) // a field of the wrong type counts as absent
	return tool.Annotations.ReadOnlyHint
}

// differsOnlyInMeta is true of a tool as it is listed with and without its MCP App.
func differsOnlyInMeta(a, b definition) bool {
	one, err := rawjson.Parse([]byte(a.Text))
	other, otherErr := rawjson.Parse([]byte(b.Text))
	return err == nil && otherErr == nil && bytes.Equal(one.Without("_meta").JSON(), other.Without("_meta").JSON())
}
