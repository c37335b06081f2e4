package upstream

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAServerIsSharedOnlyByProgramsWithItsRoots(t *testing.T) {
	// Each step is a program, its roots, and whether it is admitted.
	for _, steps := range []string{
		"a1+ a1+ b1+ b2- a2- a1+", // shared roots do not change
		"a1+ a2+ b2- b1- a1+ b1-", // nobody joins a server that has had other roots
		"a1+ b2- a3+",
	} {
		var roots tenancy
		for step := range strings.FieldsSeq(steps) {
			if got := roots.admit(Program{step[:1], json.RawMessage(step[1:2])}); got != (step[2] == '+') {
				t.Errorf("%s: %s gave %t", steps, step, got)
			}
		}
	}
}
