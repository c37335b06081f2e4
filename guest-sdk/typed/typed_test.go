package typed_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	guest "github.com/mcprt/mcprt/guest-sdk"
	"github.com/mcprt/mcprt/guest-sdk/typed"
	"github.com/mcprt/mcprt/internal/schema"
)

func echo[In any]() guest.Operation {
	return typed.Operation("echo", "", func(_ *guest.Request, in In) (In, error) { return in, nil })
}

func run(op guest.Operation, arguments string) (string, error) {
	out, err := op.Run(&guest.Request{Arguments: guest.JSON(arguments)})
	return string(out.JSON) + out.Text, err
}

type (
	one[T any] struct {
		V T `json:"v"`
	}
	tree struct {
		Kids []tree `json:"kids,omitempty"`
		Next *tree  `json:"next,omitempty"`
	}
	nest   []nest
	paging struct {
		Limit int    `json:"limit"`
		Name  bool   `json:"name"` // hidden by the outer one
		Tie   string // cancels that of Extra
	}
	Extra struct {
		Note string `json:"note"`
		Tie  string
	}
	embedding struct {
		paging
		*Extra
		Name    string `json:"name" jsonschema:"Who."`
		Skipped func() `json:"-"`
		ID      int64  `json:"id,string,omitzero"`
	}
)

func TestTheSchemaOfAField(t *testing.T) {
	for _, tc := range []struct {
		op   guest.Operation
		want string
	}{
		{echo[one[int]](), `{"type":"integer"}`},
		{echo[one[int8]](), `{"type":"integer","minimum":-128,"maximum":127}`},
		{echo[one[uint64]](), `{"type":"integer","minimum":0}`},
		{echo[one[*big.Int]](), `{"type":["integer","null"]}`},
		{echo[one[json.Number]](), `{"type":"number"}`},
		{echo[one[[]float32]](), `{"type":"array","items":{"type":"number"}}`},
		{echo[one[[2]bool]](), `{"type":"array","items":{"type":"boolean"},"minItems":2,"maxItems":2}`},
		{echo[one[map[int]string]](), `{"type":"object","additionalProperties":{"type":"string"}}`},
		{echo[one[[]byte]](), `{"type":"string","contentEncoding":"base64"}`},
		{echo[one[*time.Time]](), `{"type":["string","null"],"format":"date-time"}`},
		{echo[one[netip.Addr]](), `{"type":"string"}`},
		{echo[one[guest.JSON]](), `{}`},
		{echo[one[json.RawMessage]](), `{}`},
		{echo[one[any]](), `{}`},
		{echo[one[nest]](), `{"$ref":"#/$defs/nest-1"}`},
	} {
		if got := tc.op.InputSchema.Get("properties", "v"); string(got) != tc.want {
			t.Errorf("got %s, want %s", got, tc.want)
		}
	}
}

func TestTheSchemaOfAStruct(t *testing.T) {
	for want, op := range map[string]guest.Operation{
		`"properties":{}`: echo[struct{}](),
		`"properties":{"kids":{"type":"array","items":{"$ref":"#"}},"next":{"anyOf":[{"$ref":"#"},{"type":"null"}]}}`: echo[tree](),
		`"properties":{"limit":{"type":"integer"},"note":{"type":"string"},"name":{"type":"string","description":"Who."},"id":{"type":"string"}},` +
			`"required":["limit","name"]`: echo[embedding](),
	} {
		if want = `{"type":"object",` + want + `,"additionalProperties":false}`; string(op.InputSchema) != want {
			t.Errorf("\n got %s\nwant %s", op.InputSchema, want)
		}
	}
}

func TestArguments(t *testing.T) {
	deep := `{"v":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + `}`
	for _, tc := range []struct {
		op              guest.Operation
		arguments, want string // want is "" if they come back as they are
	}{
		{echo[one[int64]](), `{"v":9007199254740993}`, ""},
		{echo[one[uint64]](), `{"v":18446744073709551615}`, ""},
		{echo[one[*big.Int]](), `{"v":123456789012345678901234567890}`, ""},
		{echo[one[any]](), `{"v":[9007199254740993,1.10,"<&>"]}`, ""},
		{echo[one[guest.JSON]](), `{"v":{"b":1.10,"a":null}}`, ""},
		{echo[one[time.Time]](), `{"v":"2026-03-09T10:00:00+01:00"}`, ""},
		{echo[one[[]byte]](), `{"v":"AAE="}`, ""},
		{echo[one[*string]](), `{"v":null}`, ""},
		{echo[map[netip.Addr][]int](), `{"192.0.2.1":[1]}`, ""},
		{echo[one[tree]](), `{"v":{"kids":[{"next":{}}]}}`, ""},
		{echo[embedding](), `{"limit":1,"note":"n","name":"Ada","id":"9007199254740993"}`, ""},
		{echo[one[[]int]](), `{"v":[10.0,1e3,-2.50E+1,-0,9007199254740993.0]}`, `{"v":[10,1000,-25,0,9007199254740993]}`},

		{echo[one[int]](), `{}`, `missing argument "v"`},
		{echo[one[int]](), `{"V":1}`, `unknown argument "V"`},
		{echo[one[int]](), `{"v":1,"v":2}`, `argument "v" is given twice`},
		{echo[one[int]](), `{"v":1.5}`, `argument "v" must be integer, not 1.5`},
		{echo[one[int]](), `{"v":1e99999999999}`, `argument "v" is out of range for int: 1e99999999999`},
		{echo[one[uint8]](), `{"v":256}`, `argument "v" is out of range for uint8: 256`},
		{echo[one[string]](), `{"v":null}`, `argument "v" must be string, not null`},
		{echo[one[[2]int]](), `{"v":[1]}`, `argument "v" must have 2 items, not 1`},
		{echo[one[map[int]bool]](), `{"v":{"x":true}}`, `argument "v.x": its key is not a valid int`},
		{echo[one[tree]](), `{"v":{"kids":[{},{"next":7}]}}`, `argument "v.kids[1].next" must be object, not 7`},
		{echo[one[time.Time]](), `{"v":"today"}`, `argument "v": parsing time "today"`},
		{echo[embedding](), `{"id":7}`, `argument "id" must be a string that holds its value, not 7`},
		{echo[one[nest]](), deep, `argument "v" is nested more than 100 deep`},
	} {
		got, err := run(tc.op, tc.arguments)
		if errors.Is(err, guest.InvalidArguments) {
			got = err.Error()
		}
		if tc.want == "" {
			tc.want = tc.arguments
		}
		if !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s: got %s (%v), want %s", tc.arguments, got, err, tc.want)
		}
	}
}

func TestOutputs(t *testing.T) {
	text, _ := typed.Operation("", "", func(*guest.Request, struct{}) (string, error) { return "007", nil }).Run(&guest.Request{Arguments: guest.Object()})
	if text.JSON != nil || text.Text != "007" {
		t.Errorf("a string gave %+v", text)
	}
	own := typed.Operation("", "", func(*guest.Request, struct{}) (guest.Output, error) { return guest.Output{Text: "own"}, nil })
	if got, _ := run(own, `{}`); got != "own" {
		t.Errorf("an Output gave %s", got)
	}
	_, err := run(typed.Operation("", "", func(*guest.Request, struct{}) (chan int, error) { return nil, nil }), `{}`)
	if !errors.Is(err, guest.GuestFault) {
		t.Errorf("a channel gave %v", err)
	}
}

func TestATypeThatCannotBeInputIsRefusedAtOnce(t *testing.T) {
	for want, define := range map[string]func() guest.Operation{
		"its input is string, and must be a struct or a map": echo[string],
		"field v: an argument cannot be a chan int":          echo[one[chan int]],
		"field v: an argument cannot be a error":             echo[one[error]],
		"embeds a pointer to the unexported":                 echo[struct{ *paging }],
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.HasPrefix(got, "typed.Operation echo: ") || !strings.Contains(got, want) {
					t.Errorf("got %s, want %s", got, want)
				}
			}()
			define()
		}()
	}
}

// What the guest accepts, the host accepts by its schema, and encoding/json reads alike.
func FuzzArguments(f *testing.F) {
	type input struct {
		Name  string          `json:"name"`
		Small *int8           `json:"small"`
		Tree  tree            `json:"tree,omitzero"`
		Flags map[string]bool `json:"flags,omitempty"`
		Self  *input          `json:"self"`
	}
	op := echo[input]()
	for _, seed := range []string{
		`{"name":"\u00e9","small":-1.20e2,"tree":{"kids":[{"next":{}}]},"flags":{"a":true},"self":{"name":"","small":null}}`,
		`{"name":"a","small":127,"self":null}`, `{"name":"a","small":128}`, `{"name":1}`, `{"name":"a","tree":{"next":{"x":1}}}`,
	} {
		if _, err := run(op, seed); (err == nil) != (schema.Parse(json.RawMessage(op.InputSchema)).Validate([]byte(seed)) == nil) {
			f.Errorf("the host and the guest disagree on %s", seed)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, arguments string) {
		if !guest.JSON(arguments).Valid() {
			return
		}
		got, err := run(op, arguments)
		if err != nil {
			return
		}
		if err := schema.Parse(json.RawMessage(op.InputSchema)).Validate([]byte(arguments)); err != nil && !errors.Is(err, schema.ErrUnusable) {
			t.Errorf("the host refuses it: %v", err)
		}
		theirs, err := typed.Decode[input](guest.JSON(arguments))
		if want, _ := typed.Encode(theirs); err == nil && utf8.ValidString(arguments) && got != string(want) {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestEncodeUsesMethodsOfPointers(t *testing.T) {
	got, err := typed.Encode(struct{ Total big.Int }{*big.NewInt(7)})
	if string(got) != `{"Total":7}` {
		t.Errorf("got %s, %v", got, err)
	}
}
