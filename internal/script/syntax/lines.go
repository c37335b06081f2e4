package syntax

import (
	"encoding/json"
	"strings"
)

// A Place is in the author's own text. Line counts from 1, and is 0 if it is not known. Column counts bytes from 0.
type Place struct {
	File         string
	Line, Column int
}

// A Map leads from the code that esbuild wrote back to the author's. It is a source map,
// which is decoded only when there is an error to place.
type Map struct{ encoded []byte }

// Find returns the file and the line from which a position in the written code came. Both numbers count from 1.
func (m *Map) Find(line, column int) (found Place) {
	var decoded struct {
		Sources  []string
		Mappings string
	}
	_ = json.Unmarshal(m.encoded, &decoded) // esbuild wrote it
	// Each segment changes these: the written column, the file, its line, and its column.
	var state [4]int
	for segments := range strings.SplitSeq(decoded.Mappings, ";") {
		line--
		state[0] = 0
		for segment := range strings.SplitSeq(segments, ",") {
			count := addNumbers(state[:], segment)
			if line == 0 && count >= len(state) && (found.Line == 0 || state[0] < column) && uint(state[1]) < uint(len(decoded.Sources)) {
				found = Place{File: strings.TrimPrefix(decoded.Sources[state[1]], namespace+":"), Line: state[2] + 1}
			}
		}
		if line <= 0 {
			break
		}
	}
	return found
}

// addNumbers adds the base64 VLQ numbers of a segment to state, and returns how many there are.
func addNumbers(state []int, segment string) (count int) {
	const digits, more = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", 32
	value, shift := 0, 0
	for _, c := range segment {
		digit := strings.IndexRune(digits, c)
		value, shift = value|digit%more<<shift, shift+5
		if digit >= more {
			continue
		}
		if count < len(state) {
			state[count] += (value >> 1) * (1 - 2*(value&1))
		}
		count, value, shift = count+1, 0, 0
	}
	return count
}

// Names returns the names in a program that are not properties. keys has those that
// come before a colon, as the servers in a skill's manifest do.
func (p Program) Names() (all, keys map[string]bool) {
	all, keys = map[string]bool{}, map[string]bool{}
	l := lexer{code: p.Code}
	for last, t := l.last, l.next(); t.kind > broken; last, t = t, l.next() {
		if t.kind == word && !t.property {
			all[t.text] = true
		} else if t.text == ":" && len(last.text) > 0 {
			keys[strings.Trim(last.text, `"`)] = true
		}
	}
	return all, keys
}
