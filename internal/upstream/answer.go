package upstream

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/fault"
)

// An answerStream is the event stream that answers one call. It lets the SDK see
// only whole events that it can decode. Any other ends this one call; in the SDK
// it would end every call on the session.
type answerStream struct {
	*eventReader
	id       jsonrpc.ID
	exchange *exchange

	checked  bytes.Buffer
	answered bool
}

func (s *answerStream) Read(p []byte) (int, error) {
	switch {
	case s.checked.Len() > 0:
	case s.answered: // the rest is only being drained
		return s.source.Read(p)
	default:
		if err := s.fill(); err != nil {
			if problem, ok := errors.AsType[*fault.Error](err); ok && s.exchange != nil {
				s.exchange.abort(problem)
			}
			return 0, err
		}
	}
	return s.checked.Read(p)
}

// fill reads one event into checked.
func (s *answerStream) fill() error {
	before := s.position
	name, data, err := s.next()
	var problem error
	if name != messageEvent {
		data = nil
	} else if len(data) > 0 {
		data, problem = s.check(data)
	}
	// If the stream ended inside an event, an answer that lacks only its blank
	// line is taken, and anything else is left for a resumed stream to send.
	if err != nil && !s.answered {
		return err
	} else if problem != nil {
		return problem
	}
	if s.lastID != before.lastID {
		fmt.Fprintf(&s.checked, "id: %s\n", s.lastID)
	}
	if s.retry != before.retry {
		fmt.Fprintf(&s.checked, "retry: %d\n", s.retry.Milliseconds())
	}
	fmt.Fprintf(&s.checked, "data: %s\n\n", bytes.ReplaceAll(data, []byte("\n"), []byte(" ")))
	return nil
}

// check returns a message as the SDK is to see it.
func (s *answerStream) check(data []byte) ([]byte, error) {
	envelope, answers, err := s.exchange.receive(data, s.id)
	if s.answered = answers; err == nil {
		return envelope, nil
	}
	if rpc := errorIn(data); rpc != nil { // one with a null id
		return nil, classifyRPC(rpc, s.endpoint).Error
	}
	return nil, fault.New(fault.Protocol, "the server sent an event that is not JSON-RPC, or nests too deeply")
}
