package syntax

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A Program is JavaScript whose value is an async function.
type Program struct {
	Code string
	// Map is nil if the lines of Code are the author's own.
	Map *Map
}

// An Error is a mistake in a text, or a reason not to parse it.
type Error struct {
	// Kind is fault.Limit for a text that esbuild must not be given, and otherwise "".
	Kind fault.Kind
	Text string
	Place
	// Source is the line with the mistake, or "".
	Source string
}

// noSourceMap goes after every text. esbuild reads the file that the last such comment names.
const noSourceMap = "\n//# sourceMappingURL=none:\n"

// lineLimit also bounds indentation, which would grow with the square of the nesting.
const lineLimit = 200

// Strip removes the types from a script's function.
func Strip(code string) (Program, *Error) {
	if _, err := measure(code); err != nil {
		return Program{}, err
	}
	out := api.Transform(code+noSourceMap, api.TransformOptions{
		Loader: api.LoaderTS, Sourcemap: api.SourceMapExternal, SourcesContent: api.SourcesContentExclude,
		LineLimit: lineLimit, LegalComments: api.LegalCommentsNone, LogLevel: api.LogLevelSilent,
	})
	if len(out.Errors) > 0 {
		return Program{}, firstError(out.Errors)
	}
	return Program{Code: string(out.Code), Map: &Map{out.Map}}, nil
}

// firstError returns the earliest of esbuild's errors.
func firstError(all []api.Message) *Error {
	e := &Error{Text: all[0].Text}
	if at := all[0].Location; at != nil {
		e.Place, e.Source = Place{File: strings.TrimPrefix(at.File, namespace+":"), Line: at.Line, Column: at.Column}, at.LineText
	}
	if all[0].PluginName == "" {
		e.Text = "SyntaxError: " + e.Text
	}
	return e
}

// namespace keeps esbuild from treating a skill's paths as paths on disk.
const namespace = "skill"

// NoRequire is the name that a skill's `require` is given, so that the bundler leaves it undefined.
const NoRequire = "require$"

// Bundle joins a skill's files. The program's function runs their top-level code, and passes the entry's
// exports to its argument. resolve returns which of the files an import means. Nothing else is read.
func Bundle(entry string, files map[string][]byte, resolve func(importer, specifier string) (string, error)) (Program, *Error) {
	texts, err := prepare(files)
	if err != nil {
		return Program{}, err
	}
	const start = "(start)"
	plugin := api.Plugin{Name: namespace, Setup: func(build api.PluginBuild) {
		build.OnResolve(api.OnResolveOptions{Filter: ".*"}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			if args.Namespace != namespace {
				return api.OnResolveResult{Path: entry, Namespace: namespace}, nil
			}
			name, err := resolve(args.Importer, args.Path)
			if err == nil && len(args.With) > 0 && (path.Ext(name) != ".json" || !maps.Equal(args.With, map[string]string{"type": "json"})) {
				err = errors.New(`the only attribute of an import is type: "json"`) // each other would have the file parsed again
			}
			if err != nil {
				return api.OnResolveResult{Errors: []api.Message{{Text: err.Error()}}}, nil
			}
			return api.OnResolveResult{Path: name, Namespace: namespace}, nil
		})
		build.OnLoad(api.OnLoadOptions{Filter: ".*"}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
			loader := api.LoaderJS
			if strings.HasSuffix(args.Path, "ts") {
				loader = api.LoaderTS
			}
			return api.OnLoadResult{Contents: new(texts[args.Path] + noSourceMap), Loader: loader}, nil
		})
	}}
	out := api.Build(api.BuildOptions{
		Stdin:  &api.StdinOptions{Contents: `import skill from "entry"; $exported(skill)`, Sourcefile: start},
		Bundle: true, Format: api.FormatESModule, Platform: api.PlatformNeutral, Plugins: []api.Plugin{plugin}, TsconfigRaw: "{}",
		Define: map[string]string{"require": NoRequire}, Outfile: "out.js", Sourcemap: api.SourceMapExternal, SourcesContent: api.SourcesContentExclude,
		Banner: map[string]string{"js": `(async function ($exported) {"use strict";`}, Footer: map[string]string{"js": "})"},
		LineLimit: lineLimit, LegalComments: api.LegalCommentsNone, LogLevel: api.LogLevelSilent,
	})
	if len(out.Errors) > 0 {
		err := firstError(out.Errors)
		if err.File == start {
			err = &Error{Place: Place{File: entry}, Text: "it has no default export; write export default { operations: { … } }"}
		}
		return Program{}, err
	}
	var program Program
	for _, file := range out.OutputFiles {
		if path.Ext(file.Path) == ".map" {
			program.Map = &Map{file.Contents}
		} else {
			program.Code = string(file.Contents)
		}
	}
	return program, nil
}

// prepare returns each file as code, if esbuild may be given them all.
func prepare(files map[string][]byte) (map[string]string, *Error) {
	const manyFiles = 2 // times the bounds of one file
	texts, total := map[string]string{}, cost{growth: 1, words: map[string]float64{}}
	scanned, starFiles, paths := 0.0, 0.0, 1.0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		data := files[name]
		if path.Ext(name) == ".json" { // the engine parses it, so it may be large
			if syntax, bad := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); bad {
				line := 1 + bytes.Count(data[:max(0, syntax.Offset-1)], []byte("\n"))
				return nil, &Error{Place: Place{File: name, Line: line}, Text: "SyntaxError: " + syntax.Error()}
			}
			texts[name] = fmt.Sprintf("export default JSON.parse(%s)", rawjson.String(string(data)))
			continue
		}
		texts[name] = string(data)
		c, err := measure(texts[name])
		if err == nil && c.computedImport > 0 {
			err = overBound(texts[name], int(c.computedImport), "a skill has no require or import.meta, and can import only a path that is written out")
			err.Kind = ""
		}
		total.steps, total.names, total.joined, total.growth = total.steps+c.steps, total.names+c.names, total.joined+c.joined, total.growth*c.growth
		total.longestName, total.longestMember = max(total.longestName, c.longestName, float64(len(name))), max(total.longestMember, c.longestMember)
		total.searched, total.deepest = total.searched+c.searched, max(total.deepest, c.deepest)
		total.longestSum = max(total.longestSum, c.longestSum)
		for word, count := range c.words {
			total.words[word] += count
		}
		scanned, starFiles, paths = scanned+c.operands*c.size, starFiles+min(c.stars, 1), paths*max(c.stars, 1)
		if total.steps > manyFiles*maxSteps || scanned > manyFiles*maxScanned || total.copied() > manyFiles*maxCopied ||
			starFiles*starFiles*paths*total.names > maxExported {
			err = cmp.Or(err, overBound("", 0, "the skill's files together are too large, or have too many `export *`"))
		}
		if err != nil {
			err.File = name
			return nil, err
		}
	}
	if total.renamed() > manyFiles*maxRenamed {
		return nil, overBound("", 0, "the skill's files together have too many names that are nested deeply, or differ only by a number")
	}
	return texts, nil
}
