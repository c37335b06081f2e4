package upstream

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"strconv"
	"time"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// messageEvent is the name of an event that has no event field.
const messageEvent = "message"

// A position says where and when a broken event stream may be picked up.
type position struct {
	lastID string        // of the last whole event that had an id
	retry  time.Duration // how long to wait first, or 0
}

// An eventReader parses server-sent events, as the HTML standard defines them.
type eventReader struct {
	io.Closer
	position
	source   *bufio.Reader
	endpoint config.Endpoint

	begun   bool // the first line has been read; only that line may start with a byte order mark
	afterCR bool // the last line ended in CR, so an LF that follows is part of that line's end
	midLine bool // the last line was too long, and the rest of it is yet to be read
	// After an event that was too large, excess is the data that was read of it.
	excess []byte
}

func newEventReader(body io.ReadCloser, e config.Endpoint) *eventReader {
	return &eventReader{Closer: body, source: bufio.NewReader(body), endpoint: e}
}

// next returns the next event, which may have no data. If the stream ends inside
// an event, next returns the unfinished event and the error.
func (r *eventReader) next() (name string, data []byte, _ error) {
	const framing = 4 << 10 // room for a field's name, and for lines other than data
	limit, id := int64(r.endpoint.MaxMessageSize), r.lastID
	for hasData := false; ; {
		line, err := r.line(limit + framing - int64(len(data)))
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			if hasData {
				value = append(append(data, '\n'), value...)
			}
			data, hasData = value, true
		case "event":
			name = string(value)
		case "id":
			if !bytes.ContainsFunc(value, unicode.IsControl) { // the id has to fit in a header
				id = string(value)
			}
		case "retry":
			if ms, malformed := strconv.ParseUint(string(value), 10, 32); malformed == nil && err == nil {
				r.retry = time.Duration(ms) * time.Millisecond
			}
		}
		switch {
		case int64(len(data)) > limit || errors.Is(err, fault.Limit):
			r.excess = data
			return "", nil, tooLarge(r.endpoint)
		case err != nil:
			return cmp.Or(name, messageEvent), data, err
		case len(line) == 0:
			r.lastID = id
			return cmp.Or(name, messageEvent), data, nil
		}
	}
}

// skip reads to the end of an event that next found too large, and fails the call that it answers.
func (r *eventReader) skip(deliver func(jsonrpc.Message)) error {
	message := skipOversize(r.excess, r.endpoint, deliver)
	r.excess = nil
	if message == nil {
		return tooLarge(r.endpoint)
	}
	for isData := true; ; {
		fresh := !r.midLine
		line, err := r.line(64 << 10)
		switch {
		case err != nil && !errors.Is(err, fault.Limit):
			return errStreamEnded
		case fresh && len(line) == 0:
			message.finish()
			return nil
		case fresh:
			line, isData = bytes.CutPrefix(line, []byte("data:"))
		}
		if isData && !message.add(line) {
			return tooLarge(r.endpoint)
		}
	}
}

// line reads a line, and drops its end: CR, LF or both. Past limit it returns what it has
// read and an error. It never waits for the byte after a CR, because the CR may end an answer.
func (r *eventReader) line(limit int64) ([]byte, error) {
	var pieces [][]byte
	var err error
	for ended := false; !ended; {
		_, err = r.source.Peek(1)
		if err != nil {
			break
		}
		piece, _ := r.source.Peek(r.source.Buffered())
		used := len(piece)
		if r.afterCR && piece[0] == '\n' {
			r.afterCR, piece, used = false, nil, 1
		} else if end := lineEnd(piece); end >= 0 {
			r.afterCR, piece, used, ended = piece[end] == '\r', piece[:end], end+1, true
		} else {
			r.afterCR = false
		}
		pieces, r.midLine = append(pieces, bytes.Clone(piece)), !ended
		_, _ = r.source.Discard(used)
		if len(pieces) == 4 { // a long line is worth a larger buffer, which takes fewer reads
			r.source = bufio.NewReaderSize(r.source, 128<<10)
		}
		limit -= int64(len(piece))
		if limit < 0 {
			err, ended = tooLarge(r.endpoint), true
		}
	}
	var line []byte
	if len(pieces) == 1 {
		line = pieces[0]
	} else {
		line = bytes.Join(pieces, nil)
	}
	if !r.begun {
		r.begun, line = true, bytes.TrimPrefix(line, []byte(byteOrderMark))
	}
	return line, err
}

// lineEnd is bytes.IndexAny for CR and LF, but quick on a long line.
func lineEnd(text []byte) int {
	const window = 4 << 10 // or each line that ends in CR would cost a search of all the text for LF
	for at := 0; at < len(text); at += window {
		part := text[at:min(at+window, len(text))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return at + cr
		} else if lf >= 0 {
			return at + lf
		}
	}
	return -1
}
