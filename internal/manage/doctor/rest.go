package doctor

import (
	"context"
	"errors"
	"slices"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// checkREST gets a REST server's own url, since listing its tools has not contacted it.
// Many APIs have nothing at that address, so a status such as 404 is no fault.
func (in *integration) checkREST(ctx context.Context) {
	if !slices.ContainsFunc(in.tools, func(tool core.Tool) bool { return tool.OwnName == "get" }) {
		in.skip("connection", "not tried, because get may not be called")
		return
	}
	ctx, cancel := context.WithTimeoutCause(ctx, in.server.ConnectTimeout, fault.New(fault.Timeout, "no answer within the connect_timeout of %s", in.server.ConnectTimeout))
	defer cancel()
	response, err := in.session.Do(ctx, core.Request{Method: core.CallTool, Integration: in.name, Name: "get", Arguments: []byte(`{"path":""}`)})
	result := response.MCP()
	if err != nil {
		result = fault.From(err, fault.Transport).Result
	}
	const more = "to see more, run: mcprt call "
	switch status := string(rawjson.At(result, "structuredContent", "status")); {
	case status == "401":
		in.warn("credentials", "its url answers HTTP 401", "check the credentials in its entry; "+more+in.name+" get path=")
	case status >= "500":
		in.warn("connection", "its url answers HTTP "+status, more+in.name+" get path=")
	case status != "":
		in.pass("connection", phrase.Count(len(in.tools), "tool")+"; its url answers HTTP "+status)
	case err == nil || errors.Is(err, fault.Limit):
		in.pass("connection", phrase.Count(len(in.tools), "tool")+"; its url answers")
	default:
		in.fail("connection", err, more+in.name+" get path= --verbose")
	}
}
