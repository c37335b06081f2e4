package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream/rest"
)

// A restTransport answers MCP's requests for an HTTP API. It lists a fixed catalogue, and makes
// an HTTP request of each tool call. Its session has no handshake.
type restTransport struct {
	*httpClient
	api rest.API
}

func (c *Client) isREST() bool { return c.endpoint.Type == config.TypeREST }

// openREST returns a session without contacting the server.
func (c *Client) openREST() (*session, *failure) {
	e := &c.endpoint
	origin, err := url.Parse(e.URL)
	if err != nil {
		return nil, classify(c.pool.ctx, err, *e)
	}
	s := newSession(c)
	s.transport = restTransport{
		&httpClient{Client: c, session: s, origin: origin},
		rest.API{URL: origin, Header: e.Header, MaxSize: int(e.MaxMessageSize), Redactor: e.Redactor},
	}
	return s, nil
}

func (restTransport) close() {}

func (t restTransport) send(ctx context.Context, x *exchange) error {
	switch {
	case x.id == 0: // a notification
	case x.method == methodListTools:
		address, _, _ := strings.Cut(t.endpoint.URL, "?")
		x.finish(&answer{Response: jsonrpc.Response{Result: rest.Tools(t.endpoint.Redactor.Text(address))}})
	case x.method == methodCallTool:
		return t.call(ctx, x)
	default:
		return &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "a REST server has only tools"}
	}
	return nil
}

func (t restTransport) call(ctx context.Context, x *exchange) error {
	req, err := t.api.Request(x.params.Name, x.params.Arguments)
	if err != nil {
		return err
	}
	x.body = req.Body
	resp, err := t.follow(ctx, x, req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if headerSize(resp.Header) > t.api.MaxSize {
		return tooLarge(t.endpoint)
	}
	plain, err := rest.Decompress(resp)
	if err != nil {
		return err
	}
	resp.Body = joinedBody{plain, resp.Body}
	data, err := t.readWhole(ctx, x, resp)
	if err != nil {
		return err
	}
	result := t.api.Result(resp, data)
	if resp.StatusCode == http.StatusUnauthorized {
		result.Notes[0] += "\n(" + restRemedy(&t.endpoint) + ")"
	}
	x.finish(restAnswer(result))
	return nil
}

func headerSize(header http.Header) (size int) {
	for name, values := range header {
		size += len(name) + len(strings.Join(values, ", "))
	}
	return size
}

// follow sends a request, and follows the redirects that keep its method and stay under the server's url.
func (t restTransport) follow(ctx context.Context, x *exchange, call *rest.Request) (*http.Response, error) {
	const maxRedirects = 10
	sender, address := roundTripper{httpClient: t.httpClient, exchange: x}, call.URL
	for range maxRedirects + 1 {
		req, err := http.NewRequestWithContext(ctx, call.Method, address.String(), bytes.NewReader(call.Body))
		if err != nil {
			return nil, err
		}
		req.Header = call.Header.Clone()
		sender.addHeaders(req)
		resp, err := sender.sendWithToken(req)
		if err != nil {
			return nil, err
		}
		resp.Request, address = req, nil
		if t.mayFollow(req, resp) {
			target, _ := resp.Location() // mayFollow has parsed it
			address = t.api.Follow(target)
		}
		if sender.mayAct(req) {
			x.setSent(address == nil)
		}
		if address == nil {
			return resp, nil
		}
		_ = resp.Body.Close()
	}
	return nil, fault.New(fault.Protocol, "the server redirects more than %d times", maxRedirects).WithHint("check the path, and the server's url")
}

// restRemedy says what to do about a 401.
func restRemedy(e *config.Endpoint) string {
	switch {
	case e.Credentials != "" && !e.NeedsLogin:
		return e.RejectionAdvice()
	case e.Tokens != nil:
		return "a new token was rejected too; check its scopes and its audience, or log in again"
	}
	return "no credentials were sent; the server's entry needs a token or a login"
}

func restAnswer(r rest.Result) *answer {
	// Some MCP clients show only the text. A larger value is too much for a model, and is rendered as text anyway.
	const mostRepeated = 1 << 20
	texts := r.Notes
	if !r.Failed && len(r.Value) <= mostRepeated {
		texts = append([]string{string(r.Value)}, texts...)
	}
	var blocks []json.RawMessage
	for _, text := range texts {
		blocks = append(blocks, rawjson.Object{{Name: "type", Value: rawjson.String("text")}, {Name: "text", Value: rawjson.String(text)}}.JSON())
	}
	members := rawjson.Object{{Name: "content", Value: rawjson.Array(blocks)}}
	if r.Failed {
		members = members.With("isError", json.RawMessage("true"))
	}
	result := members.With("structuredContent", r.Value).JSON()
	value := result[len(result)-len(r.Value)-len("}") : len(result)-len("}")]
	return &answer{Response: jsonrpc.Response{Result: result}, head: resultHead{structured: value, isError: r.Failed}, scrubbed: r.Scrubbed}
}
