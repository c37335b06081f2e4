package render

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

func FuzzSavedNamesAreSafe(f *testing.F) {
	uris := []string{
		"", ".", "..", "/", "file:///../../etc/passwd", `C:\Windows\run.exe`, "a://.bashrc", "a://CON", "a://nul.tar.gz", "a://COM¹", "a://x:stream", "a://-rf",
		"a://x\x00\n\x1b[2J", "a://\u202egnp.exe", "a://package.json", "a://%2e%2e%2fup", "a://x. ", "a://" + strings.Repeat("é", 5000), "a://" + strings.Repeat("x", 5000),
	}
	types := []string{"", "image/png", "image/svg+xml", "text/html", "application/x-msdownload", "image/../../x", "image/exe", "application/octet-stream", "application/json"}
	for _, uri := range uris {
		for _, mimeType := range types {
			f.Add(uri, mimeType, []byte("<html><script>"))
		}
	}
	safe := regexp.MustCompile(`\A[a-z0-9][a-z0-9-]{0,47}-[0-9a-f]{8}\.[a-z0-9]{2,4}\z`)
	runs := regexp.MustCompile(`\.(exe|com|bat|cmd|ps1|sh|js|py|jar|msi|scr|lnk|url|hta|vbs|svg|html?|xml|app|dll|so|docm|xlsm)\z`)
	f.Fuzz(func(t *testing.T, uri, mimeType string, data []byte) {
		if len(data) == 0 {
			return
		}
		encoded := base64.StdEncoding.EncodeToString(data)
		resource, _ := rawjson.Marshal(map[string]string{"uri": uri, "mimeType": mimeType, "blob": encoded})
		found := Binaries(resource)
		if len(found) != 1 || !bytes.Equal(found[0].Data, data) {
			t.Fatalf("found %v in %s", found, resource)
		}
		stem, extension := found[0].FileName()
		if name := stem + extension; !safe.MatchString(name) || runs.MatchString(name) {
			t.Errorf("the name is %q", name)
		}
		saved := WithPaths(resource, map[string]string{encoded: uri + "x"})
		if !rawjson.Valid(saved) || rawjson.At(saved, "blob") != nil || rawjson.At(saved, "path") == nil {
			t.Errorf("with its path, the resource is %s", saved)
		}
	})
}

// Every call searches its result, and many results have keys such as "data" and "image".
func TestASearchForBinariesDoesNotCopyTheValue(t *testing.T) {
	value := []byte(`{"data":[` + strings.Repeat(`{"data":{"tags":["image"],"rows":[1,2]}},`, 10_000) + `{"type":"image","data":"UE5H"}]}`)
	var found []Binary
	if count := testing.AllocsPerRun(1, func() { found = Binaries(value) }); count > 100 {
		t.Errorf("the search allocated %v times", count)
	}
	if len(found) != 1 || string(found[0].Data) != "PNG" {
		t.Errorf("found %v", found)
	}
}

func TestBinariesOfEachShape(t *testing.T) {
	for value, want := range map[string]string{
		`{"status":200,"headers":{"content-type":"application/pdf"},"encoding":"base64","body":"+/8="}`: ".pdf",
		`{"a":[{"type":"image","mimeType":"image/jpeg","data":"-_8"}]}`:                                 ".jpg",
		`{"type":"image","mimeType":"image/gif","data":"data:image/gif;base64,+/8="}`:                   ".gif",
		`{"type":"audio","mimeType":"audio/mpeg","data":"+\/\r\n8=\n"}`:                                 ".mp3",
	} {
		found := Binaries([]byte(value))
		if len(found) != 1 || string(found[0].Data) != "\xFB\xFF" {
			t.Fatalf("found %v in %s", found, value)
		}
		if _, extension := found[0].FileName(); extension != want {
			t.Errorf("%s got %s, want %s", value, extension, want)
		}
	}
}
