package files

import (
	"errors"
	"testing"
)

func TestReadStopsAtTheLimitOfAFileThatGivesNoSize(t *testing.T) {
	if data, err := Read("/proc/self/status", 16); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %d bytes, %v", len(data), err)
	}
}
