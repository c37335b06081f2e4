//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
)

// A report prints the checks as a table.
type report struct{ failed int }

func (r *report) row(name, found string, err error) {
	verdict := "ok"
	if err != nil {
		verdict = "FAILED: " + strings.ReplaceAll(err.Error(), "\n", "; ")
		r.failed++
	}
	fmt.Printf("  %-38s %-28s %s\n", name, found, verdict)
}

func (r *report) verdict() error { return unless(r.failed == 0, "checks that failed: %d", r.failed) }

// progress prints a sample to stderr, in the order of the table.
func progress(step string, s sample) {
	var values []string
	for _, m := range measures {
		values = append(values, m.show(m.of(s)))
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", step, strings.Join(values, ", "))
}
