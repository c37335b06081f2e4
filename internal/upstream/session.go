package upstream

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
)

// A session is one handshake with a server, shared by every call.
type session struct {
	*connection // nil until the handshake is done

	mcp    *mcp.ClientSession
	wire   *wire
	child  *stdioConn  // nil over HTTP
	side   *sideStream // or nil
	stream *sseConn    // nil unless the transport is HTTP+SSE
}

func (s *session) close() {
	if s.side != nil {
		s.side.close()
	}
	s.wire.inbox.close()
	if s.mcp != nil {
		_ = s.mcp.Close()
	}
	if s.child != nil {
		s.child.stop()
	}
	if s.stream != nil {
		s.stream.stop()
	}
}

// lost returns a channel that is closed if the session's one stream ends, or nil.
func (s *session) lost() <-chan struct{} {
	switch {
	case s.stream != nil:
		return s.stream.ended
	case s.child != nil:
		return s.child.ctx.Done()
	}
	return nil
}

// acquire returns a working session, which the caller must release.
func (c *Client) acquire(ctx context.Context, lease *quota.Lease) (*session, *failure) {
	for ctx.Err() == nil {
		conn := c.join()
		if conn == nil {
			return nil, &failure{Error: errClosed}
		}
		if failed := conn.await(ctx, lease); failed != nil {
			conn.release()
			return nil, failed
		}
		if !c.isHung(ctx, conn.session) {
			return conn.session, nil
		}
		if ctx.Err() == nil {
			conn.retire()
		}
		conn.release()
	}
	return nil, &failure{Error: fault.Interrupted(ctx)}
}
