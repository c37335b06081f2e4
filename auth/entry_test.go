package auth

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// FuzzFile checks that a file is refused and left alone, or else that a new token
// can be saved in each of its logins, and is the one that is then read.
func FuzzFile(f *testing.F) {
	for _, seed := range []string{
		`{"version":1,"mcp:a":{"url":"u","access_token":"t","expires_at":"2030-01-01T00:00:00Z","scopes":["s"],"later":1.10},"b":[1e999]}`,
		`{"mcp:a":{"Access_Token":"old","":0}}`, "\uFEFF{\"mcp:a\":null}", "{\x00}\x00", `{"version":2}`, `{"mcp:a":7}`, "{\n\"",
	} {
		f.Add([]byte(seed))
	}
	dir := f.TempDir()
	path := filepath.Join(dir, "auth.json")
	f.Fuzz(func(t *testing.T, data []byte) {
		store := &fileStore{path: path}
		entries, err := store.parse(data)
		if err != nil {
			if err := os.WriteFile(path, data, 0o600); err != nil {
				t.Fatal(err)
			}
			err := store.Save(t.Context(), "mcp:a", []byte("{}"))
			if after, _ := os.ReadFile(path); err == nil || !bytes.Equal(after, data) {
				t.Fatalf("%q became %q, with %v", data, after, err)
			}
		}
		for _, text := range entries {
			e, ok := parseEntry(text)
			if !ok {
				continue
			}
			e.AccessToken = stored{NewSecret("new")}
			saved, err := e.encode()
			again, ok := parseEntry(saved)
			if err != nil || !json.Valid(saved) || !ok || !again.AccessToken.Equal(e.AccessToken.Secret) || !again.unknown.Equal(e.unknown) {
				t.Fatalf("%s was saved as %s, with %v", text, saved, err)
			}
		}
	})
}
