package runtime_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/runtime"
)

func TestASkillThatBreaksAgainWarnsAgain(t *testing.T) {
	log, logged := logging(t)
	opts := &runtime.Options{Logger: log}
	rt := open(t, "", opts)
	for i, text := range []string{"first", "the second"} {
		module := string(answering(text))
		write(t, module, opts.Home, "skills", "tiny.wasm")
		answers(t, rt, text)
		write(t, module[:len(module)-5], opts.Home, "skills", "tiny.wasm")
		answers(t, rt, text)
		answers(t, rt, text)
		if n := logged("keeping the version of tiny"); n != i+1 {
			t.Errorf("%d warnings after it broke %d times", n, i+1)
		}
	}
}

func TestAnAuditLogThatIsNoLongerUsedIsClosed(t *testing.T) {
	const descriptors = "/proc/self/fd"
	if _, err := os.Stat(descriptors); err != nil {
		t.Skip("this system does not list a process's files")
	}
	config, opts := acme(t), &runtime.Options{}
	rt := open(t, config, opts)
	for i := range 3 {
		write(t, config+fmt.Sprintf("[audit]\npath = %q\n", "log"+strings.Repeat("x", i)), opts.Home, "config.toml")
		check(t, echo(t.Context(), rt))
	}
	all, err := os.ReadDir(descriptors)
	check(t, err)
	for _, descriptor := range all {
		path, _ := os.Readlink(filepath.Join(descriptors, descriptor.Name()))
		if filepath.Dir(path) == opts.Home && filepath.Base(path) != "logxx" {
			t.Errorf("%s is still open", path)
		}
	}
}
