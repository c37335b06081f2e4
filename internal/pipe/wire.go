package pipe

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net"
	"strconv"
	"sync"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/release/version"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// Each message is one line of JSON. mcprt's first line is {"protocol":N,"version":"…"}. That much
// must never change, so that any package can tell that it has the wrong binary.
//
// The program then sends requests. Each of mcprt's lines about a request starts with the
// request's id, and the next member says what the line is:
//
//	{"id":1,"started":true}                  a tool may run from now on, and none has run before
//	{"id":1,"progress":[done,total,"text"]}
//	{"id":1,"console":"text"}                a script has printed this
//	{"id":1,"question":{…}}                  a server waits for the method "answer"
//	{"id":1,"value":…,"notes":["text"]}      the last line
//	{"id":1,"error":{…},"result":{…}}        the last line; result is a failed tool's
//
// An error with the id 0 ends the process. A line without an id is a record of slog's JSONHandler.

// protocol changes whenever a message does. The Python package has the same number.
const protocol = 1

// maxRequest bounds a line from the program. The Python package refuses to send a longer line.
const maxRequest = 256 * bytesize.MiB

// A request is a line from the program.
type request struct {
	ID     uint64 `json:"id"`
	Method string `json:"method"`
	// Session is the id of the conversation. The program chooses it, so that it outlasts this process.
	Session string `json:"session"`
	// Set is the tool set that the request is for, or nil.
	Set *toolSet `json:"set"`

	Integration string `json:"integration"`
	// Name is a tool's or a prompt's name, a resource's URI, a script's source, or the words of a search.
	Name string `json:"name"`
	// Arguments are also the content of an answer. An answer without them declines.
	Arguments json.RawMessage `json:"arguments"`
	Limit     int             `json:"limit"`
	// Raw asks for the whole MCP result, or for a tool set's response as blocks.
	Raw bool `json:"raw"`
	// Progress asks for reports, and Ask for questions.
	Progress bool `json:"progress"`
	Ask      bool `json:"ask"`
	// Question is the number of the question that is answered.
	Question uint64 `json:"question"`
}

// parseRequest returns the request's id even with an error, if the line has one.
func parseRequest(line []byte) (req request, _ error) {
	err := json.Unmarshal(line, &req)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return req, fault.New(fault.Usage, "%q cannot be a JSON %s", wrong.Field, fault.Excerpt(wrong.Value, 40)).WithHint("give a value of the type in the method's signature")
	} else if err != nil || req.ID == 0 {
		return request{}, fault.New(fault.Usage, "a request is not a JSON object with an id").WithHint("this command is only for the Python package")
	}
	if string(req.Arguments) == "null" {
		req.Arguments = nil
	}
	return req, nil
}

// readLine drops a last line that has no end, since the program died before it had sent it all.
func readLine(from *bufio.Reader, limit bytesize.Size) (line []byte, _ error) {
	for {
		piece, err := from.ReadSlice('\n')
		line = append(line, piece...)
		if bytesize.Size(len(line)) > limit {
			return nil, fault.New(fault.Limit, "a request is larger than %s", limit)
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// An Output takes whole lines for the program. It is safe for concurrent use. The
// program reads on a thread of its own, so a write blocks only while the program is stopped.
type Output struct {
	mu sync.Mutex
	to io.Writer
}

// Greet sends the first line.
func Greet(to io.Writer) *Output {
	out := &Output{to: to}
	greeting := rawjson.Object{member("protocol", protocol), member("version", version.String())}
	_, _ = out.Write(append(greeting.JSON(), '\n')) // if the program has gone, its requests end too
	return out
}

// Write sends one line.
func (o *Output) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.to.Write(line)
}

// send sends a line about a request, and copies no large value. If the program has gone, it does nothing.
func (o *Output) send(id uint64, members ...rawjson.Member) {
	const small = 4096
	var pieces net.Buffers
	text := strconv.AppendUint([]byte(`{"id":`), id, 10)
	for _, m := range members {
		text = append(text, `,"`+m.Name+`":`...)
		if value := rawjson.Compact(m.Value); len(value) <= small {
			text = append(text, value...)
		} else {
			pieces, text = append(pieces, text, value), nil
		}
	}
	pieces = append(pieces, append(text, "}\n"...))
	o.mu.Lock()
	defer o.mu.Unlock()
	_, _ = pieces.WriteTo(o.to)
}

func (o *Output) fail(id uint64, err error) {
	e := *fault.From(err, fault.Config)
	e.Message = forPython.Replace(e.Message)
	members := rawjson.Object{member("error", &e)}
	if e.Result != nil {
		members = append(members, member("result", e.Result))
	}
	o.send(id, members...)
}

// member encodes one of this package's own values. Raw JSON must be valid, and is not looked at.
func member(name string, value any) rawjson.Member {
	encoded, isRaw := value.(json.RawMessage)
	if !isRaw {
		encoded, _ = rawjson.Marshal(value)
	}
	return rawjson.Member{Name: name, Value: encoded}
}
