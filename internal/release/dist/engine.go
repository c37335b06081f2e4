package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/script/engine"
)

// engineContents names what the engine is built from, since the package's licence does not.
const engineContents = `The module is a build of QuickJS-NG, which is under the same MIT terms, and is
copyright Fabrice Bellard, Charlie Gordon, Ben Noordhuis and Saúl Ibarra Corretgé.
Its character tables come from data that is copyright Unicode, Inc., under the
Unicode License v3. Both notices are at https://github.com/quickjs-ng/quickjs.
`

// A bundle is the script engine, ready to be built into the program.
type bundle struct {
	overlay string // the file for the go command's -overlay
	licence string
}

// bundleEngine takes the engine from its package's archive, or from npm if archive is "".
// It writes only in temp, so the engine cannot end up in a commit.
func bundleEngine(archive, temp string) (_ bundle, err error) {
	var wasm, licence []byte
	if archive == "" {
		wasm, licence, err = engine.Download(context.Background())
	} else {
		wasm, licence, err = engine.Read(archive)
	}
	if err == nil && len(licence) == 0 {
		err = errors.New("it came without its licence")
	}
	if err != nil {
		return bundle{}, fmt.Errorf("the script engine: %w\ngive the archive that `npm pack %s` writes: make dist ENGINE=FILE", err, engine.Package)
	}
	b := bundle{filepath.Join(temp, "overlay.json"), fmt.Sprintf("==== %s: LICENSE\n\n%s\n%s", engine.Package, licence, engineContents)}
	source := filepath.Join(temp, "bundled.go")
	overlay, _ := json.Marshal(map[string]map[string]string{"Replace": {"internal/script/engine/bundled.go": source}}) // it is only text
	return b, errors.Join(
		os.WriteFile(source, fmt.Appendf(nil, "package engine\n\nconst bundled, BundledLicence = %+q, %+q\n", wasm, b.licence), 0o600),
		os.WriteFile(b.overlay, overlay, 0o600))
}
