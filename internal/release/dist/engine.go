package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcprt/mcprt/internal/script/engine"
)

// The package's licence names only the package's own author. QuickJS-NG has the same MIT terms, and these owners.
const quickJSCopyright = `Copyright (c) 2017-2026 Fabrice Bellard
Copyright (c) 2017-2024 Charlie Gordon
Copyright (c) 2023-2026 Ben Noordhuis
Copyright (c) 2023-2026 Saúl Ibarra Corretgé
`

const unicodeNotice = `The character tables of QuickJS-NG come from data that is copyright Unicode, Inc., under
the Unicode License v3. Its text is in the LICENSE of https://github.com/quickjs-ng/quickjs.
`

// engineNotices returns the package's licence, and then the notices of what the package is built from.
func engineNotices(licence string) (string, error) {
	terms := strings.Index(licence, "Permission is hereby granted")
	if terms < 0 {
		return "", errors.New("it came without its MIT licence")
	}
	return fmt.Sprintf("==== %s: LICENSE\n\n%s\n==== QuickJS-NG\n\n%s\n%s\n==== Unicode\n\n%s",
		engine.Package, licence, quickJSCopyright, licence[terms:], unicodeNotice), nil
}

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
	var notices string
	if err == nil {
		notices, err = engineNotices(string(licence))
	}
	if err != nil {
		return bundle{}, fmt.Errorf("the script engine: %w\ngive the archive that `npm pack %s` writes: make dist ENGINE=FILE", err, engine.Package)
	}
	b := bundle{filepath.Join(temp, "overlay.json"), notices}
	source := filepath.Join(temp, "bundled.go")
	overlay, _ := json.Marshal(map[string]map[string]string{"Replace": {"internal/script/engine/bundled.go": source}}) // it is only text
	return b, errors.Join(
		os.WriteFile(source, fmt.Appendf(nil, "package engine\n\nconst bundled, BundledLicence = %+q, %+q\n", wasm, b.licence), 0o600),
		os.WriteFile(b.overlay, overlay, 0o600))
}
