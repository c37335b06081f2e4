package auth

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheReservedRoomIsUsedIfNoFileCanBeMade(t *testing.T) {
	path := filepath.Join(t.TempDir(), "auth.json")
	if err := os.Mkdir(path+".locks", 0o700); err != nil {
		t.Fatal(err)
	}
	keepRoom(path, 100)
	// A name that is taken makes the new file fail, as a full disk does.
	if err := os.WriteFile(tempOf(path), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	err := writeTemp(path, []byte("{}"))
	if data, _ := os.ReadFile(tempOf(path)); err != nil || string(data) != "{}" {
		t.Errorf("wrote %q, %v", data, err)
	}
}
