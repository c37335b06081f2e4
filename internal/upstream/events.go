package upstream

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// An eventStream lets the SDK see only whole events that it can decode. Any
// other ends this one call; in the SDK it would end every call on the session.
type eventStream struct {
	io.Closer
	source   *bufio.Reader
	endpoint config.Endpoint
	id       jsonrpc.ID
	exchange *exchange

	checked  bytes.Buffer
	answered bool
}

func newEventStream(body io.ReadCloser, e config.Endpoint, id jsonrpc.ID, x *exchange) *eventStream {
	return &eventStream{Closer: body, source: bufio.NewReader(body), endpoint: e, id: id, exchange: x}
}

func (s *eventStream) Read(p []byte) (int, error) {
	switch {
	case s.checked.Len() > 0:
	case s.answered: // the rest is only being drained
		return s.source.Read(p)
	default:
		if err := s.next(); err != nil {
			s.checked.Reset()
			if problem, ok := errors.AsType[*fault.Error](err); ok && s.exchange != nil {
				s.exchange.abort(problem)
			}
			return 0, err
		}
	}
	return s.checked.Read(p)
}

// next reads one event into checked.
func (s *eventStream) next() error {
	name, data, err := s.event()
	var problem error
	if name == messageEvent && len(data) > 0 {
		data, problem = s.check(data)
		s.checked.WriteString("data: " + strings.ReplaceAll(string(data), "\n", " ") + "\n")
	}
	s.checked.WriteByte('\n')
	// If the stream ended inside an event, an answer that lacks only its blank
	// line is taken, and anything else is left for a resumed stream to send.
	if err != nil && !s.answered {
		return err
	}
	return problem
}

// messageEvent is the name of an event that gives none.
const messageEvent = "message"

// event returns the next event, and writes its lines other than data to checked.
func (s *eventStream) event() (name string, data []byte, _ error) {
	const framing = 4 << 10 // room for field names, an id and comments
	for {
		line, err := s.line(int64(s.endpoint.MaxMessageSize) + framing - int64(s.checked.Len()+len(data)))
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); {
		case string(field) == "data" && data == nil:
			data = value
		case string(field) == "data":
			data = append(append(data, '\n'), value...)
		case len(line) > 0:
			s.checked.Write(append(line, '\n'))
			if string(field) == "event" {
				name = string(value)
			}
		}
		switch {
		case len(line) > 0 && err == nil:
		case errors.Is(err, fault.Limit):
			return "", nil, err
		default:
			return cmp.Or(name, messageEvent), data, err
		}
	}
}

// take returns the next event of a stream that the SDK does not read.
func (s *eventStream) take() (name string, data []byte, _ error) {
	defer s.checked.Reset()
	return s.event()
}

// skipBOM drops the byte order mark with which a stream may begin.
func (s *eventStream) skipBOM() {
	if r, _, err := s.source.ReadRune(); err == nil && r != '\uFEFF' {
		_ = s.source.UnreadRune()
	}
}

// line reads a line of at most limit bytes, and drops its end.
func (s *eventStream) line(limit int64) ([]byte, error) {
	var pieces [][]byte
	for {
		piece, err := s.source.ReadSlice('\n')
		if limit -= int64(len(piece)); limit < 0 {
			return nil, tooLarge(s.endpoint)
		}
		if pieces = append(pieces, bytes.Clone(piece)); !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.TrimRight(slices.Concat(pieces...), "\r\n"), err
		}
	}
}

// check returns a message as the SDK is to see it.
func (s *eventStream) check(data []byte) ([]byte, error) {
	if int64(len(data)) > int64(s.endpoint.MaxMessageSize) {
		return nil, tooLarge(s.endpoint)
	}
	envelope, answers, err := s.exchange.receive(data, s.id)
	if s.answered = answers; err == nil {
		return envelope, nil
	}
	if rpc := errorIn(data); rpc != nil { // one with a null id
		return nil, classifyRPC(rpc, s.endpoint).Error
	}
	return nil, fault.New(fault.Protocol, "the server sent an event that is not JSON-RPC, or nests too deeply")
}
