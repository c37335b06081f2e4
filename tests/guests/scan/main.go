//go:build wasip1

// Command scan is a guest for benchmarks. It uses no host function but log,
// which it calls before and after each piece of work, so that it runs the same
// on wazero alone. With the tag "extism" it is an Extism guest.
package main

import (
	"bytes"
	"encoding/json"
)

var quotes int

func work() {
	const row = `{"id":9007199254740993,"title":"Fix the \"login\" page","labels":["bug","web"],"done":false},`
	text := append(append([]byte("["), bytes.Repeat([]byte(row), (1<<20)/len(row))...), "0]"...)
	mark()
	for _, c := range text {
		if c == '"' {
			quotes++
		}
	}
	mark()
	if !json.Valid(text) {
		panic("not valid")
	}
	mark()
}

func main() {}
