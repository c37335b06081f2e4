package child

import (
	"strings"
	"testing"
)

func TestABatchFilesArgumentsStayText(t *testing.T) {
	for arg, want := range map[string]string{
		`@scope/name@1.2`: `@scope/name@1.2`,
		`C:\out\`:         `C:\out\`,
		``:                `""`,
		`a=b,c`:           `"a=b,c"`,
		`C:\my dir\`:      `"C:\my dir\\"`,
		`"&calc&"`:        `"""&calc&"""`,
		`a\"b`:            `"a\\""b"`,
		`%PATH%`:          `"%%cd:~,%PATH%%cd:~,%"`,
	} {
		want = `cmd.exe /d /e:on /v:off /s /c ""C:\1%%cd:~,% & more\npx.cmd" ` + want + `"`
		if got, err := batchLine(`C:\1% & more\npx.cmd`, []string{arg}); got != want || err != nil {
			t.Errorf("%s: got %s, %v, want %s", arg, got, err, want)
		}
	}
	if _, err := batchLine("npx.cmd", []string{"-y", "secret\r"}); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("with a line break: %v", err)
	}
}

func TestEverySpellingOfABatchFileIsKnown(t *testing.T) {
	for path, want := range map[string]bool{"npx.cmd": true, "RUN.BAT": true, "npx.cmd. .": true, "cmd": false, "a.cmd.exe": false} {
		if got := isBatchFile(path); got != want {
			t.Errorf("%q: got %v", path, got)
		}
	}
}
