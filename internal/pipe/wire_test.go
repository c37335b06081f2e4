package pipe

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

var aboutRequest = regexp.MustCompile(`^\{"id":\d+,"(value|error)":[^\n]*\}\n$`)

// FuzzRequest takes a line as far as it goes without a server, and sends back what it has.
func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		`{"id":1,"method":"call_tool","session":"s","integration":"a","name":"b","arguments":{"n":` + "\n" + `1e999},"raw":true}`,
		`{"id":2,"method":"offer","set":{"id":3,"only":[],"restrictions":[{"allow":null,"deny":["*__[a"],"read_only":true}],"patience":1e300,"code":true}}`,
		`{"id":4,"method":"answer","question":1,"arguments":null}`, `{"id":5,"limit":"x"}`, `{"id":-1}`, `[]`, `{"id":6`,
	} {
		f.Add([]byte(seed))
	}
	opened, err := core.Open(core.Options{})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = opened.Close() })
	f.Fuzz(func(t *testing.T, line []byte) {
		var sent bytes.Buffer
		out := &Output{to: &sent}
		switch req, err := parseRequest(line); {
		case err != nil && !errors.Is(err, fault.Usage), err == nil && req.ID == 0:
			t.Fatalf("got %+v, %v", req, err)
		case err != nil:
			out.fail(req.ID, err)
		case req.Arguments != nil:
			out.send(req.ID, member("value", req.Arguments))
		default:
			req.Set.derive(opened.Session().ForProgram(client, req.Session))
			out.send(req.ID, member("value", req.Name))
		}
		if !aboutRequest.Match(sent.Bytes()) || !rawjson.Valid(sent.Bytes()) && rawjson.Valid(line) {
			t.Fatalf("sent %q", &sent)
		}
	})
}

func TestReadLine(t *testing.T) {
	const limit = 100
	whole := strings.Repeat("a", limit-1) + "\n"
	for text, want := range map[string]error{whole: nil, "a" + whole: fault.Limit, strings.Repeat("a", 1<<20): fault.Limit, `{"id":1}`: io.EOF} {
		line, err := readLine(bufio.NewReaderSize(strings.NewReader(text), 16), limit)
		if !errors.Is(err, want) || err == nil && string(line) != text {
			t.Errorf("%d bytes: got %q, %v; want %v", len(text), line, err, want)
		}
	}
}
