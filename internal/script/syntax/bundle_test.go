package syntax

import (
	"errors"
	"strings"
	"testing"

	"github.com/evanw/esbuild/pkg/api"
)

// FuzzBundle checks that a skill's files become JavaScript that parses, or an error that names one of them.
func FuzzBundle(f *testing.F) {
	f.Add(`import {a} from "b.ts"; import c from "c.json" with {type: "json"}; export default {a, c}`, `export enum a {x = 1}`, `{"a":"\u2028"}`)
	f.Add(`export * from "b.ts"; export default await import("b.ts")`, "export const a: string = `${1}` // b", `1`)
	f.Fuzz(func(t *testing.T, entry, other, data string) {
		files := map[string][]byte{"a.ts": []byte(entry), "b.ts": []byte(other), "c.json": []byte(data)}
		program, err := Bundle("a.ts", files, func(_, name string) (string, error) {
			if files[name] == nil {
				return "", errors.New("there is no such file")
			}
			return name, nil
		})
		if err != nil {
			if strings.Contains(err.Text, "panic: ") || err.File != "" && files[err.File] == nil {
				t.Errorf("got %+v", err)
			}
		} else if errs := api.Transform(program.Code, api.TransformOptions{}).Errors; len(errs) > 0 {
			t.Errorf("%s: %s", errs[0].Text, program.Code)
		}
	})
}
