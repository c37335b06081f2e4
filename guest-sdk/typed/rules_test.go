package typed_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	guest "github.com/mcprt/mcprt/guest-sdk"
	"github.com/mcprt/mcprt/guest-sdk/typed"
	"github.com/mcprt/mcprt/internal/schema"
)

type ruled struct {
	Order  string   `json:"order" enum:"new, old" default:"new"`
	Limit  uint8    `json:"limit" minimum:"1" maximum:"100" default:"20"`
	Labels []string `json:"labels,omitempty" enum:"a,b" default:"[\"a\"]"`
	Level  *int     `json:"level,omitempty" enum:"1,2"`
	Share  float64  `json:"share,omitempty" maximum:"0.5"`
	ID     int64    `json:"id,omitempty" minimum:"-9007199254740992" maximum:"9007199254740992"`
}

func TestTagsReachTheSchema(t *testing.T) {
	for name, want := range map[string]string{
		"order":  `{"type":"string","enum":["new","old"],"default":"new"}`,
		"limit":  `{"type":"integer","minimum":1,"maximum":100,"default":20}`,
		"labels": `{"type":"array","items":{"type":"string","enum":["a","b"]},"default":["a"]}`,
		"level":  `{"type":["integer","null"],"enum":[1,2,null]}`,
	} {
		if got := echo[ruled]().InputSchema.Get("properties", name); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if required := echo[ruled]().InputSchema.Get("required"); required != nil {
		t.Errorf("%s are required", required)
	}
}

func TestTagsAreEnforced(t *testing.T) {
	for arguments, want := range map[string]string{
		`{}`: `{"order":"new","limit":20,"labels":["a"]}`,
		`{"order":"\u006fld","limit":1e2,"labels":[],"level":2.0}`: `{"order":"old","limit":100,"level":2}`,
		`{"level":null,"share":0.5,"labels":["b"]}`:                `{"order":"new","limit":20,"labels":["b"],"share":0.5}`,
		`{"order":""}`:             `argument "order" must be one of ["new","old"], not ""`,
		`{"limit":0}`:              `argument "limit" must be at least 1, not 0`,
		`{"labels":["a","c"]}`:     `argument "labels[1]" must be one of ["a","b"], not "c"`,
		`{"level":3}`:              `argument "level" must be one of [1,2], not 3`,
		`{"share":0.51}`:           `argument "share" must be at most 0.5, not 0.51`,
		`{"id":9007199254740993}`:  `argument "id" must be at most 9007199254740992, not 9007199254740993`,
		`{"id":-9007199254740993}`: `argument "id" must be at least -9007199254740992, not -9007199254740993`,
	} {
		got, err := run(echo[ruled](), arguments)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", arguments, got, want)
		}
	}
}

func TestATagThatCannotWorkPanics(t *testing.T) {
	type (
		notANumber struct {
			V int `default:"ten"`
		}
		rangeOfText struct {
			V string `minimum:"1"`
		}
		enumOfBools struct {
			V bool `enum:"true"`
		}
		emptyRange struct {
			V int `minimum:"2" maximum:"1"`
		}
		strayDefault struct {
			V string `enum:"a" default:"b"`
		}
	)
	for want, declare := range map[string]func() guest.Operation{
		`field V: its tag default: "ten" is not JSON`: echo[notANumber], "minimum: it needs a number": echo[rangeOfText], "needs a string or a number": echo[enumOfBools],
		"above its maximum": echo[one[[]emptyRange]], "default breaks": echo[strayDefault],
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got %s, want %s", got, want)
				}
			}()
			declare()
		}()
	}
}

type mood int

func (mood) MarshalText() ([]byte, error) { return []byte("calm"), nil }

func TestAValueFitsItsOutputSchema(t *testing.T) {
	type out struct {
		List    []int
		Pointer *[]int
		Map     map[string]int
		Bytes   []byte
		Time    time.Time
		Address netip.Addr
		Mood    mood
		Tree    tree
	}
	op := typed.Operation("op", "", func(*guest.Request, struct{}) (out, error) { return out{}, nil })
	value, _ := run(op, "{}")
	output := schema.Parse(json.RawMessage(op.OutputSchema))
	if err := output.Validate(json.RawMessage(value)); err != nil || output.Validate(json.RawMessage(`{}`)) == nil {
		t.Errorf("%s against %s: %v", value, op.OutputSchema, err)
	}
	if text := typed.Operation("op", "", func(*guest.Request, struct{}) (string, error) { return "", nil }); text.OutputSchema != nil {
		t.Errorf("a text has the schema %s", text.OutputSchema)
	}
}
