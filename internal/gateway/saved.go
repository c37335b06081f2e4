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
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	shared "github.com/mcprt/mcprt/internal/stores/folder"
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

// savedVersion is the second word of a saved result's heading, after its integration. The third is the size of the
// page, after which comes what a script needs to load the value. In version 1 the heading has only the integration.
const savedVersion = "2"

// save stores a full result, and returns the call that reads it.
func (r *request) save(content []byte) (call string, _ error) {
	g, page := r.client.gateway, render.PageOf(content)
	heading, room := fmt.Appendf(nil, "%s %s %d\n", r.tool.Integration, savedVersion, len(page)), g.settings.Load().MaxSavedSize
	if len(heading)+len(content) > int(room) { // a copy of the value must not keep the page from being saved
		content = page
	}
	id, err := g.folder.save(g.ctx, r.client.name, append(heading, content...), room)
	return readResult + " id=" + id, err
}

// A savedResult is an open result of the client's own. The caller must close it.
type savedResult struct {
	shared.Result
	integration string
	start, size int64 // of the page
}

func (r *request) openSaved(id string) (*savedResult, error) {
	g := r.client.gateway
	if !shared.IsID(id) {
		return nil, fs.ErrNotExist
	}
	result, err := g.folder.Open(g.ctx, r.client.name, id, g.settings.Load().SavedTTL)
	if err != nil {
		return nil, err
	}
	heading, err := bufio.NewReader(io.NewSectionReader(result, 0, result.Size())).ReadSlice('\n')
	if errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, errors.Join(err, result.Close())
	}
	saved := &savedResult{Result: result, start: int64(len(heading)), size: result.Size() - int64(len(heading))}
	integration, size, _ := strings.Cut(strings.TrimSuffix(string(heading), "\n"), " "+savedVersion+" ")
	if n, err := strconv.ParseInt(size, 10, 64); err == nil {
		saved.size = min(saved.size, n)
	}
	saved.integration = integration
	return saved, nil
}

// load returns what [request.save] was given, for one of the client's scripts.
func (r *request) load(id string) ([]byte, error) {
	saved, err := r.openSaved(id)
	if err != nil {
		return nil, err
	}
	defer saved.Close()
	return io.ReadAll(io.NewSectionReader(saved, saved.start, saved.Size()-saved.start))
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
	if err == nil {
		err = r.caller().ReadSaved(ctx, args.ID)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.New(fault.NotFound, "there is no saved result with the id %q; it may have expired", fault.Excerpt(args.ID, 2*shared.IDLength))
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		r.client.gateway.warn(fault.Wrap(err, fault.Config, "cannot use the gateway's directory").WithHint("make its files readable"))
		err = fault.New(fault.Config, "cannot read the saved result: %w", pathError.Err)
	}
	if err != nil {
		return r.fail(ctx, err)
	}
	return r.final(page)
}

// page reads no more of a saved result than its integration's policy lets through.
func (r *request) page(id string, offset int64) (json.RawMessage, error) {
	saved, err := r.openSaved(id)
	if err != nil {
		return nil, err
	}
	defer saved.Close()
	policy, err := r.client.account.ResultPolicy(saved.integration)
	if err != nil {
		return nil, err
	}
	size := saved.size
	if offset > size {
		return nil, fault.New(fault.InvalidArguments, "the offset is past the end of the result, which has %d bytes", size)
	}
	data, err := io.ReadAll(io.NewSectionReader(saved, saved.start+offset, min(size-offset, int64(policy.MaxTextChars)*utf8.UTFMax)))
	for len(data) > 0 && !utf8.RuneStart(data[0]) { // a model may choose any offset
		data, offset = data[1:], offset+1
	}
	return render.Page(policy, string(data), func(used int) string {
		return fmt.Sprintf("\n[More at offset=%d of %d]", offset+int64(used), size)
	}), err
}
