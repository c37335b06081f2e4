package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/runtime"
)

// The tests of the whole are in tests/e2e. These need a clock, or a server's worst.

func TestADefinitionLosesOnlyWhatAClientWouldRefuse(t *testing.T) {
	const schema = `{"properties":{"z":{"maximum":9007199254740993},"any":true,"none":false},"required":true,"type":"object"}`
	got := definition(runtime.Tool{Name: "a__b", InputSchema: json.RawMessage(schema), Definition: json.RawMessage(`{"name":"b","x":1.10,"name":"c",
		"description":null,"icons":[{}],"_meta":7,"outputSchema":{},"execution":{},"annotations":{"readOnlyHint":"yes","title":"B","y":1}}`)})
	const want = `{"name":"a__b","x":1.10,"annotations":{"title":"B","y":1},` +
		`"inputSchema":{"properties":{"z":{"maximum":9007199254740993},"any":{},"none":{"not":{}}},"type":"object"}}`
	if string(got.JSON()) != want {
		t.Errorf("got  %s\nwant %s", got.JSON(), want)
	}
}

func TestAStateExpires(t *testing.T) {
	c := &client{gateway: &Gateway{folder: &folder{dir: t.TempDir()}}}
	r := &request{client: c, CallToolRequest: &mcp.CallToolRequest{Params: &mcp.CallToolParamsRaw{}}}
	synctest.Test(t, func(t *testing.T) {
		sealed, _ := r.seal(state{Parked: "here"})
		time.Sleep(answerTimeout - time.Second)
		if s, err := r.unseal(sealed); err != nil || s.Parked != "here" {
			t.Errorf("in time: %+v, %v", s, err)
		}
		time.Sleep(2 * time.Second)
		if _, err := r.unseal(sealed); !errors.Is(err, fault.OutcomeUnknown) {
			t.Errorf("too late: %v", err)
		}
	})
}

func TestParkedCallsAreBoundedInNumberAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p parking
		cancelled := make(chan struct{}, maxParked+1)
		add := func(id int) error {
			return p.add(fmt.Sprint(id), &call{cancel: func() { cancelled <- struct{}{} }}, &question{answer: make(chan *mcp.ElicitResult, 1)})
		}
		for id := range maxParked + 1 {
			if err := add(id); errors.Is(err, fault.Capacity) != (id == maxParked) {
				t.Fatalf("call %d: %v", id, err)
			}
		}
		if p.take("0") == nil || p.take("0") != nil {
			t.Error("a call must be taken once")
		}
		time.Sleep(answerTimeout + time.Second)
		if len(cancelled) != maxParked-1 || p.take("1") != nil {
			t.Errorf("%d were cancelled", len(cancelled))
		}
	})
}

func TestReplicasThatStartTogetherAgreeOnASecret(t *testing.T) {
	dir, secrets := t.TempDir(), make([]string, 8)
	var all sync.WaitGroup
	for i := range secrets {
		all.Go(func() { secrets[i], _, _ = (&folder{dir: dir}).secret("key") })
	}
	all.Wait()
	if secrets[0] == "" || strings.Join(secrets, "") != strings.Repeat(secrets[0], len(secrets)) {
		t.Errorf("got %q", secrets)
	}
}

func TestASweepRemovesOnlyWhatIsOursAndOld(t *testing.T) {
	f := &folder{dir: t.TempDir()}
	old, _ := f.save("ci", []byte("old"), 100)
	recent, _ := f.save("ci", []byte("new"), 100)
	notes, longAgo := filepath.Join(f.results("ci"), "notes.txt"), time.Now().Add(-2*time.Hour)
	if err := errors.Join(os.WriteFile(notes, nil, 0o600), os.Chtimes(notes, longAgo, longAgo), os.Chtimes(filepath.Join(f.results("ci"), old), longAgo, longAgo)); err != nil {
		t.Fatal(err)
	}
	f.sweep(time.Hour)
	if left := list(f.results("ci")); len(left) != 2 || left[0].Name() != recent {
		t.Errorf("%d files are left", len(left))
	}
}

// FuzzLines checks that a line is passed on, is blank, or gets one valid error.
func FuzzLines(f *testing.F) {
	for _, line := range []string{"", " \r", "{", "[]", `{"jsonrpc":"2.0","id":1,"method":"ping"}`, `{"id":{},"method":1}`, `{"id":1,"method":"` + strings.Repeat("a", 99)} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		var out bytes.Buffer
		msg := (&lineConn{out: &out, unanswered: map[jsonrpc.ID]bool{}}).decode(line, 64)
		if msg != nil || len(line) <= 64 && len(bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))) == 0 {
			if out.Len() > 0 {
				t.Errorf("%q got %s", line, &out)
			}
			return
		}
		var response struct{ Error struct{ Code int } }
		if json.Unmarshal(out.Bytes(), &response) != nil || response.Error.Code == 0 || bytes.Count(out.Bytes(), []byte("\n")) != 1 {
			t.Errorf("%q got %q", line, &out)
		}
	})
}
