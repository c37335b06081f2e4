package config

import (
	"bytes"
	"strings"
)

// Amend replaces an entry that [AddAll] wrote from old. It fails if that text has been edited since.
func Amend(folder Folder, old, amended Draft, builtin []Server) error {
	if err := amended.Check(builtin); err != nil {
		return err
	}
	doc, err := folder.document(TOMLFile)
	if err != nil {
		return err
	}
	text := func(d Draft) []byte { return []byte(strings.ReplaceAll(d.TOML(), "\n", doc.lineEnd())) }
	if bytes.Count(doc.text, text(old)) != 1 {
		return doc.uneditable(old.Name)
	}
	return doc.rewrite(bytes.Replace(doc.text, text(old), text(amended), 1), []string{old.Name}, true)
}
