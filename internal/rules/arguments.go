package rules

import (
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// splitArgument returns the keys in an argument's name. A backslash makes the next character part of a key.
func splitArgument(name string) (keys []string) {
	var key []byte
	for i := 0; i < len(name); i++ {
		switch {
		case name[i] == '.':
			keys, key = append(keys, string(key)), nil
			continue
		case name[i] == '\\' && i+1 < len(name):
			i++
		}
		key = append(key, name[i])
	}
	return append(keys, string(key))
}

// fold gives one spelling to the keys that a server which ignores case takes for the same.
func fold(key string) string {
	if !strings.ContainsFunc(key, func(c rune) bool { return c > 'z' || 'A' <= c && c <= 'Z' }) {
		return key
	}
	return strings.ToLower(strings.ToUpper(key))
}

// A field is a key that rules judge or fix, or a key on the way to such a key. The root stands for the arguments.
type field struct {
	key      string
	id       int // its index among a call's findings
	parent   *field
	children map[string][]*field // by folded key
	rule     *rule               // the first rule that names the field
	isJudged bool
}

// A finding is what one call has for a field.
type finding struct {
	values     []value
	members    int  // how many values there are, with each member of a list counted
	present    int  // how many of the parent's objects have a value for the field
	objects    int  // how many of the values are objects
	hasOther   bool // one of the values is no object
	lastParent int  // the number of the parent's object in which the key was last seen
}

// maxMembers bounds the memory, and the reads of the disk, that one argument can cost.
const maxMembers = 10_000

// findings has a finding for each field.
type findings []finding

// collect reads one object of a field. It returns a field that a server could read in two ways
// or that has too many values, or nil.
func (all findings) collect(f *field, object rawjson.Object) (refused *field) {
	all[f.id].objects++
	for _, member := range object {
		key := fold(member.Name)
		children := f.children[key]
		if end := strings.IndexAny(key, ".["); children == nil && end > 0 && f.children[key[:end]] != nil {
			return f.children[key[:end]][0] // some servers read "a.b" and "a[b]" as parts of "a"
		}
		for _, child := range children {
			if child.key != member.Name || all[child.id].lastParent == all[f.id].objects {
				return child
			}
			all[child.id].lastParent = all[f.id].objects
			if refused := all.collectValue(child, member.Value); refused != nil {
				return refused
			}
		}
	}
	return nil
}

func (all findings) collectValue(f *field, data []byte) (refused *field) {
	if data[0] == 'n' {
		return nil
	} else if data[0] != '[' {
		all[f.id].present++
		return all.collectMember(f, data)
	}
	return all.collectList(f, data)
}

func (all findings) collectList(f *field, list []byte) (refused *field) {
	before := all[f.id].members
	for member := range rawjson.Elements(list) {
		if refused := all.collectMember(f, member); refused != nil {
			return refused
		}
	}
	if all[f.id].members > before {
		all[f.id].present++
	}
	return nil
}

func (all findings) collectMember(f *field, data []byte) (refused *field) {
	found := &all[f.id]
	found.members++
	if found.members > maxMembers {
		return f
	}
	if f.isJudged {
		found.values = append(found.values, value{scalar: parseScalar(data)})
	}
	if data[0] != '{' || f.children == nil {
		found.hasOther = true
		return nil
	}
	object, _ := rawjson.Parse(data) // the arguments have been parsed whole
	return all.collect(f, object)
}

// lacks reports whether a field is missing anywhere, and whether something on the way to the field is no object.
func (all findings) lacks(f *field) (missing, misshapen bool) {
	for ; f.parent != nil; f = f.parent {
		parent := &all[f.parent.id]
		missing, misshapen = missing || all[f.id].present < parent.objects, misshapen || parent.hasOther
	}
	return missing, misshapen
}

// withMember returns an object in which a key has the value. All its other bytes stay as they are.
func withMember(object []byte, member rawjson.Member) []byte {
	depth, start, isWanted, separator := 0, 0, false, ""
	for token := range rawjson.Tokens(object) {
		if depth == 1 && token.IsName {
			isWanted, separator = rawjson.Text(object[token.Start:token.End]) == member.Name, ","
			continue
		}
		if depth == 1 {
			start = token.Start
		}
		switch token.Kind {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth == 1 && isWanted {
			return slices.Concat(object[:start], member.Value, object[token.End:])
		}
	}
	return slices.Concat(object[:start], []byte(separator), rawjson.String(member.Name), []byte(":"), member.Value, object[start:])
}
