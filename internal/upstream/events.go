package upstream

import (
	"bufio"
	"bytes"
	"errors"
	"io"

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
	const framing = 4 << 10 // room for field names, an id and comments
	var data []byte
	isMessage := true
	for start := 0; ; {
		piece, err := s.source.ReadSlice('\n')
		if s.checked.Write(piece); int64(s.checked.Len()) > int64(s.endpoint.MaxMessageSize)+framing {
			return tooLarge(s.endpoint)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		line := bytes.TrimRight(s.checked.Bytes()[start:], "\r\n")
		start = s.checked.Len()
		switch field, value, _ := bytes.Cut(line, []byte(":")); string(field) {
		case "data":
			data = append(append(data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
		case "event":
			name := string(bytes.TrimPrefix(value, []byte(" ")))
			isMessage = name == "" || name == "message"
		}
		if len(line) > 0 && err == nil {
			continue
		}

		var problem error
		if data = bytes.TrimSuffix(data, []byte("\n")); isMessage && len(data) > 0 {
			problem = s.check(data)
		}
		if err == nil {
			return problem
		}
		// The stream ended inside an event. An answer that lacks only its blank
		// line is taken, and anything else is left for a resumed stream to send.
		if !s.answered {
			return err
		}
		s.checked.WriteString("\n\n")
		return nil
	}
}

func (s *eventStream) check(data []byte) error {
	if int64(len(data)) > int64(s.endpoint.MaxMessageSize) {
		return tooLarge(s.endpoint)
	}
	msg, err := jsonrpc.DecodeMessage(data)
	if err == nil {
		answer, ok := msg.(*jsonrpc.Response)
		s.answered = ok && answer.ID == s.id
		return nil
	}
	if rpc := errorIn(data); rpc != nil { // one with a null id
		return classifyRPC(rpc, s.endpoint).Error
	}
	return fault.New(fault.Protocol, "the server sent an event that is not JSON-RPC, or nests too deeply")
}
