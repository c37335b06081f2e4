package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file serves --save.

// maxSaved bounds the files of one result.
const maxSaved = 1000

// offerToSave returns a note if a result has binary data, and otherwise nothing.
func offerToSave(result core.Result) []string {
	switch count := len(render.Binaries(result.Whole, result.JSON)); count {
	case 0:
		return nil
	case 1:
		return []string{"The result has an image or other binary data. --save FOLDER writes it to a file."}
	default:
		return []string{fmt.Sprintf("The result has %d images or other binary parts. --save FOLDER writes them to files.", count)}
	}
}

// checkFolder makes the folder of --save, and finds out whether files can be written there, before any tool has run.
func (p *printer) checkFolder(ctx context.Context) error {
	if p.folder == "" {
		return nil
	}
	if strings.HasPrefix(p.folder, "-") { // as in --save --json
		return fault.New(fault.Usage, "--save needs a folder, and %s looks like a flag", p.folder).
			WithHint("name one, as in: --save out; for a folder of that name, write ./%s", p.folder)
	}
	if err := checkWritable(ctx, filepath.Join(p.folder, "trial"), files.Private); err != nil {
		return fault.New(fault.Usage, "cannot save in %s: %w", p.folder, err).WithHint("give --save a folder that you can write to")
	}
	return nil
}

// checkWritable makes and removes a file beside path. It makes any missing folders with the mode.
func checkWritable(ctx context.Context, path string, mode fs.FileMode) error {
	trial := files.Beside(path)
	if err := files.WriteNew(ctx, trial, nil, mode); err != nil {
		return err
	}
	return os.Remove(trial)
}

// save writes a result's binary data to files, names them on stderr, and puts their paths in place
// of the data. It does nothing without --save. After an error the result is as it was.
func (p *printer) save(ctx context.Context, result *core.Result) (paths []string, _ error) {
	if p.folder == "" {
		return nil, nil
	}
	found := render.Binaries(result.Whole, result.JSON)
	if len(found) > maxSaved {
		return nil, fault.New(fault.Limit, "the result has %d binary parts, and at most %d are saved", len(found), maxSaved)
	}
	byData := map[string]string{}
	for _, binary := range found {
		path, err := createUnderFreeName(ctx, p.folder, binary)
		if err != nil {
			return nil, err
		}
		paths, byData[binary.Encoded] = append(paths, path), path
		p.err.line(fmt.Sprintf("Saved %s (%d bytes).", path, len(binary.Data)))
	}
	if len(found) > 0 {
		result.Whole, result.JSON = render.WithPaths(result.Whole, byData), render.WithPaths(result.JSON, byData)
		inText := func(text string) string { return rawjson.Text(render.WithPaths(rawjson.String(text), byData)) }
		result.Text = inText(result.Text)
		for i, note := range result.Notes {
			result.Notes[i] = inText(note)
		}
	}
	return paths, nil
}

// createUnderFreeName numbers a name that a file or a link has already.
func createUnderFreeName(ctx context.Context, folder string, binary render.Binary) (string, error) {
	stem, extension := binary.FileName()
	for number, suffix := 1, ""; ; number, suffix = number+1, "-"+strconv.Itoa(number+1) {
		path := filepath.Join(folder, stem+suffix+extension)
		if _, err := os.Lstat(path); err == nil {
			continue
		}
		if err := files.Create(ctx, path, binary.Data); !errors.Is(err, fs.ErrExist) { // another command may have come first
			return path, err
		}
	}
}
