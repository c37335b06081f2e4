package main

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/schema"
)

// FuzzArguments holds that what was typed reaches the tool: each value is the text that was
// given or the JSON that it spells, and nothing is added or lost. Pairs are a line each.
func FuzzArguments(f *testing.F) {
	const typed = `{"properties":{"n":{"type":"integer"},"b":{"type":"boolean"},"s":{"type":"string"},"o":{"type":["object","null"]},
		"l":{"type":"array","items":{"type":"number"}}}}`
	for _, seed := range [][2]string{
		{"", "n=9007199254740993\nb= True\ns=007"}, {`{"n":1,"k":1.10,"k":2}`, "n=2\nl=1\nl=x"}, {"", "l=[1,2]\no={\"a\":1}\nr:=[ null ]"},
		{"[]", "s=a=b"}, {"{", "=x"}, {"", "s=a\ns=b"}, {"", "s:=1\ns=b"}, {"", "é\"\\=\x00<\xff"}, {`{"\u006e":1}`, "n=1e999"}, {"{\"s\":\"caf\xe9\"}", "n=1"},
	} {
		f.Add(typed, seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, inputSchema, whole, lines string) {
		if whole == "-" || strings.HasPrefix(whole, "@") || strings.Contains(lines, "@=") {
			return // it would read a file
		}
		pairs := strings.Split(lines, "\n")
		arguments, untyped, err := parseArguments(t.Context(), whole, pairs)
		if err == nil {
			arguments, err = schema.Parse(json.RawMessage(inputSchema)).TypeMembers(arguments, untyped)
		}
		if errors.Is(err, fault.Usage) || errors.Is(err, fault.InvalidArguments) {
			return
		}
		var got map[string]json.RawMessage
		if err != nil || !utf8.Valid(arguments) || json.Unmarshal(arguments, &got) != nil {
			t.Fatalf("got %s, %v", arguments, err)
		}

		want, texts := map[string]json.RawMessage{}, map[string][]string{}
		if whole != "" && json.Unmarshal([]byte(whole), &want) != nil {
			t.Fatalf("--args %q was accepted", whole)
		}
		for _, pair := range pairs {
			key, text, _ := strings.Cut(pair, "=")
			if name, raw := strings.CutSuffix(key, ":"); raw {
				want[name] = json.RawMessage(strings.TrimSpace(text))
			} else {
				want[key], texts[key] = nil, append(texts[key], text)
			}
		}
		for name, value := range want {
			if given := texts[name]; given == nil && string(got[name]) != string(value) || given != nil && !standsForAll(got[name], given) {
				t.Errorf("%q is %s, from %s or %q", name, got[name], value, given)
			}
		}
		if len(got) != len(want) {
			t.Errorf("got %s, want %d members", arguments, len(want))
		}
	})
}

func standsForAll(value json.RawMessage, texts []string) bool {
	var items []json.RawMessage
	return len(texts) == 1 && standsFor(value, texts[0]) || json.Unmarshal(value, &items) == nil && slices.EqualFunc(items, texts, standsFor)
}

func standsFor(value json.RawMessage, text string) bool {
	var content *string
	if json.Unmarshal(value, &content) == nil && content != nil && *content == text {
		return true
	}
	text = strings.TrimSpace(text)
	return string(value) == text || slices.Contains([]string{"true", "false"}, string(value)) && strings.EqualFold(string(value), text)
}
