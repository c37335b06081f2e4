// Package target parses the paths, URLs and mail addresses that a call is aimed at. It refuses
// a spelling that two programs could take for different places. Only disk.go reads the disk.
package target

import (
	"encoding/hex"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A Space says what a server's paths refer to.
type Space int

const (
	// Disk is for a server on this machine. The links on an absolute path are followed.
	Disk Space = iota
	// Remote is for an MCP server elsewhere.
	Remote
	// REST is for a REST API, where the first slash is optional and a query may follow.
	REST
)

const (
	maxPathSize = 4096
	maxReadings = 8
)

// A Folder is a path in its plain form: a root, which is "/", "C:/" or "./", and then names that each end in a slash.
type Folder string

// ParseFolder reads a folder that a rule names. Unlike a caller's path, it is taken literally.
func ParseFolder(text string, space Space) (Folder, bool) {
	root, names := split(text, space)
	return join(root, names), text != "" && IsOneLine(text) && !slices.Contains(names, "..") &&
		!strings.Contains(text, "://") && !strings.HasPrefix(text, "~") && !strings.HasPrefix(text, `\`)
}

// IsAbsolute reports whether the folder starts at a root or a drive.
func (f Folder) IsAbsolute() bool { return !strings.HasPrefix(string(f), "./") }

func (f Folder) contains(inner Folder) bool { return strings.HasPrefix(string(inner), string(f)) }

func split(text string, space Space) (root string, names []string) {
	switch {
	case space == REST || strings.HasPrefix(text, "/"):
		root = "/"
	case len(text) > 2 && text[1] == ':' && (text[2] == '/' || text[2] == '\\') && 'a' <= text[0]|0x20 && text[0]|0x20 <= 'z':
		root, text = strings.ToUpper(text[:2])+"/", strings.ReplaceAll(text[2:], `\`, "/")
	default:
		root = "./"
	}
	return root, slices.DeleteFunc(strings.Split(text, "/"), func(name string) bool { return name == "" || name == "." })
}

func join(root string, names []string) Folder {
	if len(names) == 0 {
		return Folder(root)
	}
	return Folder(root + strings.Join(names, "/") + "/")
}

// A Path is every way in which a server may read a caller's path. It has none if the path is refused.
type Path []reading

type reading struct {
	whole  Folder
	onDisk bool
	// exits are the lengths of the folders at the start of whole that a link leads out of.
	exits []int
}

// ParsePath reads a caller's path.
func ParsePath(text string, space Space) Path {
	if space == REST {
		text, _, _ = strings.Cut(text, "?")
	}
	if text == "" || len(text) > maxPathSize || strings.ContainsRune(text, utf8.RuneError) {
		return nil
	}
	var path Path
	for texts := []string{text}; len(path) < len(texts); {
		text := texts[len(path)]
		r, ok := read(text, space)
		if !ok || len(texts) > maxReadings {
			return nil
		}
		path = append(path, r)
		others := []string{unescape(text), strings.TrimSuffix(text, `"`), strings.TrimSuffix(text, "'")}
		if end := strings.IndexAny(text, "?#"); end >= 0 && !r.onDisk { // the server may put the path in a URL
			others = append(others, text[:end])
		}
		for _, other := range others {
			if !slices.Contains(texts, other) {
				texts = append(texts, other)
			}
		}
	}
	return path
}

var windowsDevice = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)`)
})

func read(text string, space Space) (r reading, ok bool) {
	// The bytes C0 and C1 start the overlong forms of a dot and a slash.
	if !IsOneLine(text) || strings.TrimFunc(text, isTrimmed) != text || strings.HasPrefix(text, "//") ||
		strings.Contains(text, "\xc0") || strings.Contains(text, "\xc1") {
		return r, false
	}
	root, names := split(text, space)
	if root == "./" && len(names) > 0 && (strings.ContainsAny(names[0][:1], `~"'$`) || strings.Contains(names[0], ":")) {
		return r, false // a home, a quoted path, a variable, a drive or a URL
	}
	for _, name := range names {
		if strings.Contains(name, `\`) || mayClimb(name) {
			return r, false
		}
		if root[1:] == ":/" && (strings.Contains(name, ":") || strings.TrimRight(name, ". ") != name || windowsDevice().MatchString(name)) {
			return r, false
		}
	}
	r = reading{whole: join(root, names), onDisk: space == Disk && filepath.IsAbs(root)}
	if !r.onDisk {
		return r, true
	}
	r.exits, ok = exits(root, names)
	return r, ok
}

// mayClimb reports whether a name is "..", or becomes ".." for a server that trims
// names, drops their ";" parameters or simplifies their characters.
func mayClimb(name string) bool {
	name = norm.NFKC.String(name)
	if !strings.Contains(name, "..") {
		return false
	}
	for part := range strings.FieldsFuncSeq(name, func(c rune) bool { return c == '/' || c == '\\' }) {
		part, _, _ = strings.Cut(part, ";")
		if strings.Contains(part, "..") && strings.TrimFunc(part, func(c rune) bool { return c == '.' || isTrimmed(c) }) == "" {
			return true
		}
	}
	return false
}

// isTrimmed covers what JavaScript's trim and Python's strip remove.
func isTrimmed(c rune) bool { return unicode.IsSpace(c) || c == '\ufeff' }

// IsOneLine reports whether text is free of line breaks and other control characters.
func IsOneLine(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return unicode.IsControl(c) || c == '\u2028' || c == '\u2029' })
}

// unescape decodes the percent escapes that are well formed, and keeps any other percent sign.
func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	var plain []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if decoded, err := hex.DecodeString(text[i+1 : i+3]); err == nil {
				plain, i = append(plain, decoded...), i+2
				continue
			}
		}
		plain = append(plain, text[i])
	}
	return string(plain)
}

// IsUnder reports whether every reading of the path is one of the folders, or lies in one.
func (p Path) IsUnder(folders []Folder) bool {
	for i := range p {
		r := &p[i]
		// A folder that is reached by a link may also be called by its real name.
		if !slices.ContainsFunc(folders, r.staysIn) &&
			(!r.onDisk || !slices.ContainsFunc(folders, func(f Folder) bool { return r.staysIn(f.real()) })) {
			return false
		}
	}
	return len(p) > 0
}

func (r *reading) staysIn(f Folder) bool {
	return f.contains(r.whole) && !slices.Contains(r.exits, len(f))
}
