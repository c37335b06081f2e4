package pins

import (
	"strings"
	"testing"
)

func TestWhatCountsAsAChange(t *testing.T) {
	here, there := newMask([]string{"/tmp", "/"}, "/home/ada"), newMask([]string{"/srv/b"}, "/home/alan")
	for _, test := range []struct {
		before, after string
		isSame        bool
	}{
		{`{"a":1.0,"b":"é"}`, `{ "b": "\u00e9", "a": 1.0 }`, true},
		{`"in /tmp/x\n/tmp"`, `"in /srv/b/x\n/srv/b"`, true},
		{`"such as /tmp/x"`, `"such as /tmp/x"`, true},
		{`"/home/ada/.cache"`, `"/home/alan/.cache"`, true},
		{`"on port 4001, at 127.0.0.1:4001"`, `"on port 5002, at 127.0.0.1:5002"`, true},
		{`{"mcprt/via":["0123456789abcdef"]}`, `{"mcprt/via":["fedcba9876543210"]}`, true},
		{`{"mcprt/via":["0123456789abcdef"]}`, `{"mcprt/via":["obey"]}`, false},
		{`"/tmp/.ssh"`, `"/home/alan/.ssh"`, false},
		{`"/tmpfile"`, `"/srv/bfile"`, false},
		{`"a.example:4001"`, `"a.example:5002"`, false},
		{`{"a":"x","a":"y"}`, `{"a":"y","a":"x"}`, false},
		{`9007199254740993`, `9007199254740992`, false},
		{`"a b"`, `"a\u00a0b"`, false},
		{`["a","b"]`, `["b","a"]`, false},
	} {
		before, after := here.define([]byte(test.before)), there.define([]byte(test.after))
		if before.Digest.matches(after.Digest) != test.isSame {
			t.Errorf("%s and %s: got %t, want %t", before.Text, after.Text, !test.isSame, test.isSame)
		}
	}
}

func TestEveryDifferenceShows(t *testing.T) {
	for _, test := range [][3]string{
		{`{"a":"1"}`, `{"a":1}`, `- ["1"]`},
		{`{"a":"x"}`, `{"a":"x","a":"y"}`, "+ y"},
		{`{}`, `{"a":""}`, `+ [""]`},
		{`{"a":"x"}`, `{"a":"x\r\n\u001b[2J\udb40\udc41"}`, `+ \u001b[2J\udb40\udc41`},
		{`{}`, `{"a\nremoved tool":1}`, `  a\nremoved tool:`},
	} {
		if text := (Change{Tool: "t", Kind: Changed, Before: []byte(test[0]), After: []byte(test[1])}).Text(); !strings.Contains(text, test[2]) {
			t.Errorf("want %s in:\n%s", test[2], text)
		}
	}
}
