package upstream

import (
	"bytes"
	"regexp"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// keptOfOversize is how much of each end of an oversize message is searched for its id.
const keptOfOversize = 256

// An answer has its id before its result or after it, so the id is near one end of the message.
var (
	answerStart = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[^{]*\{\s*(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*|"id"\s*:\s*(\d+)\s*,\s*)*"(?:result|error)"`)
	})
	answerEnd = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`,\s*"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*$`)
	})
)

// An oversize is a message over max_message_size that is being skipped, on a stream that
// other calls share. Only the call that it answers fails.
type oversize struct {
	endpoint config.Endpoint
	deliver  func(jsonrpc.Message)
	size     int64
	end      []byte
	needsID  bool // the message is an answer, and its start held no id
}

// skipOversize takes as much of the message as has been read. It returns nil if the message
// is not JSON. The stream is then of no more use.
func skipOversize(read []byte, e config.Endpoint, deliver func(jsonrpc.Message)) *oversize {
	start := read[:min(len(read), keptOfOversize)]
	if !bytes.ContainsRune(start, '{') {
		return nil
	}
	o := &oversize{endpoint: e, deliver: deliver}
	o.add(read)
	if found := answerStart().FindSubmatch(start); found != nil {
		o.needsID = !o.fail(found[1])
	}
	return o
}

// add takes the next piece. It returns false once the message seems to have no end.
func (o *oversize) add(piece []byte) bool {
	o.size += int64(len(piece))
	o.end = append(o.end, piece[max(0, len(piece)-keptOfOversize):]...)
	o.end = o.end[max(0, len(o.end)-keptOfOversize):]
	return o.size <= int64(o.endpoint.MaxMessageSize+bytesize.GiB)
}

// finish is called at the message's end.
func (o *oversize) finish() {
	if found := answerEnd().FindSubmatch(o.end); o.needsID && found != nil {
		o.fail(found[1])
	}
}

func (o *oversize) fail(number []byte) bool {
	id := parseID(number)
	if id.IsValid() {
		o.deliver(failedAnswer(id, tooLarge(o.endpoint)))
	}
	return id.IsValid()
}
