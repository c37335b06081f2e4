package gateway

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// readResult is the gateway's own tool. Its name has no __, so it cannot clash with another tool.
const readResult = "read_result"

func readResultDefinition() rawjson.Object {
	return rawjson.Object{
		{Name: "name", Value: rawjson.String(readResult)},
		{Name: "title", Value: rawjson.String("Read a full result")},
		{Name: "description", Value: rawjson.String("Read, a page at a time, the whole of a tool's result that was shortened. " +
			"It does not run the tool again. A page that is not the last ends with the offset of the next.")},
		{Name: "inputSchema", Value: json.RawMessage(`{"type":"object","required":["id"],"properties":{` +
			`"id":{"type":"string","description":"The id at the end of the shortened result."},` +
			`"offset":{"type":"integer","minimum":0,"description":"The byte to start at. The default is 0."}}}`)},
		{Name: "annotations", Value: json.RawMessage(`{"readOnlyHint":true,"idempotentHint":true,"openWorldHint":false}`)},
	}
}

// save stores a full result, and returns the call that reads it.
func (r *request) save(content []byte) (call string, _ error) {
	g := r.client.gateway
	id, err := g.folder.save(r.client.name, append([]byte(r.tool.Integration+"\n"), content...), g.settings.Load().MaxSavedSize)
	return readResult + " id=" + id, err
}

func (r *request) readResult(ctx context.Context) (*rawResult, error) {
	var args struct {
		ID     string      `json:"id"`
		Offset json.Number `json:"offset"`
	}
	malformed := json.Unmarshal(r.asked.Arguments, &args)
	offset, err := strconv.ParseInt(cmp.Or(args.Offset.String(), "0"), 10, 64)
	if malformed != nil || err != nil || args.ID == "" || offset < 0 {
		return r.fail(ctx, fault.New(fault.InvalidArguments, "%s takes an id, and an offset that is a whole number from 0", readResult))
	}
	page, err := r.page(args.ID, offset)
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.New(fault.NotFound, "there is no saved result with the id %q; it may have expired", fault.Excerpt(args.ID, 2*idLength))
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		r.client.gateway.warn(r.client.gateway.folder.failure(err))
		err = fault.New(fault.Config, "cannot read the saved result: %w", pathError.Err)
	}
	if err != nil {
		return r.fail(ctx, err)
	}
	return r.final(page)
}

// page reads no more of a saved result than its integration's policy lets through.
func (r *request) page(id string, offset int64) (json.RawMessage, error) {
	g := r.client.gateway
	if !isID(id) {
		return nil, fs.ErrNotExist
	}
	file, err := os.Open(filepath.Join(g.folder.results(r.client.name), id))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	heading, err := bufio.NewReader(file).ReadSlice('\n')
	if err != nil || time.Since(info.ModTime()) > g.settings.Load().SavedTTL {
		return nil, fs.ErrNotExist
	}
	policy, err := r.client.account.ResultPolicy(strings.TrimSpace(string(heading)))
	if err != nil {
		return nil, err
	}
	start := int64(len(heading))
	size := info.Size() - start
	if offset > size {
		return nil, fault.New(fault.InvalidArguments, "the offset is past the end of the result, which has %d bytes", size)
	}
	data, err := io.ReadAll(io.NewSectionReader(file, start+offset, int64(policy.MaxTextChars)*utf8.UTFMax))
	for len(data) > 0 && !utf8.RuneStart(data[0]) { // a model may choose any offset
		data, offset = data[1:], offset+1
	}
	return render.Page(policy, string(data), func(used int) string {
		return fmt.Sprintf("\n[More at offset=%d of %d]", offset+int64(used), size)
	}), err
}
