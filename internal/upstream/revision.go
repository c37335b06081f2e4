package upstream

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/config"
)

// This file chooses an older revision for a server that refuses a newer one, where it should have named its own.

const (
	revisionHeader = "Mcp-Protocol-Version"
	// noRevision, as the value of the revisionHeader, leaves the header out.
	noRevision = "none"
	// elicitingProtocol is the first revision that has elicitation.
	elicitingProtocol = "2025-06-18"
)

var (
	revisionWords = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(protocol|mcp).?(version|revision)|(unsupported|incompatible).protocol|supported.{0,20}20\d\d-\d\d-\d\d`)
	})
	revisionDate = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b20\d\d-\d\d-\d\d\b`) })
)

func (s *statusError) refusesRevision() bool {
	return s.rpc != nil && s.rpc.Code == mcp.CodeUnsupportedProtocolVersion || revisionWords().MatchString(s.body)
}

func revisionHint(e config.Endpoint) string {
	if e.Protocol != "" {
		return "remove its protocol setting, and mcprt will find a revision that it takes"
	}
	return "it takes none of the revisions of MCP that mcprt speaks; upgrade the server or mcprt"
}

// A refusal is what an error says about the revision.
type refusal struct {
	// possible is true if some servers refuse a revision in this way, and stated if this one says that it does.
	possible, stated bool
	words            string
}

func refusalOf(err error) refusal {
	if s, ok := errors.AsType[*statusError](err); ok {
		stated := s.refusesRevision() && !unauthorized(s) && !isTemporary(s)
		return refusal{stated || s.code == http.StatusBadRequest || s.code == http.StatusUnprocessableEntity, stated, s.body}
	}
	if abandoned, ok := errors.AsType[*abandonedError](err); ok {
		err = abandoned.cause
	}
	rpc, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		return refusal{}
	}
	words := rpc.Message + " " + string(rpc.Data)
	stated := rpc.Code == mcp.CodeUnsupportedProtocolVersion || revisionWords().MatchString(words)
	isInvalid := rpc.Code == jsonrpc.CodeInvalidParams || rpc.Code == jsonrpc.CodeInvalidRequest
	return refusal{stated || isInvalid || strings.Contains(strings.ToLower(words), "version"), stated, words}
}

// older returns the revision to try after the refused one, or "". That is the newest that the
// server lists, or else the next.
func (r refusal) older(refused string) string {
	older := slices.DeleteFunc(mcp.SupportedProtocolVersions(), func(revision string) bool { return revision >= refused || revision > olderProtocol })
	listed := revisionDate().FindAllString(r.words, -1)
	if at := slices.IndexFunc(older, func(revision string) bool { return slices.Contains(listed, revision) }); at >= 0 {
		return older[at]
	}
	if len(older) == 0 {
		return ""
	}
	return older[0]
}

// knownRevision returns the revision by whose rules to treat a server that answered initialize with
// the given one. The handshake has shown that the server is not of the 2026-07-28 era.
func knownRevision(answered string) string {
	known := slices.DeleteFunc(mcp.SupportedProtocolVersions(), func(revision string) bool { return revision > olderProtocol })
	if at := slices.IndexFunc(known, func(revision string) bool { return revision <= answered }); at >= 0 {
		return known[at]
	}
	return known[len(known)-1]
}

// An attempt makes the HTTP request of an exchange, with the given value in its revisionHeader.
type attempt func(x *exchange, revision string) (*http.Response, error)

// doWithRevision is [httpClient.do] for a request that a server may refuse for its revisionHeader,
// although the handshake agreed on it. A gateway in front of the server often knows fewer revisions
// than the server.
func (h *httpClient) doWithRevision(x *exchange, do attempt) (*http.Response, error) {
	try := func(x *exchange, revision string) (*http.Response, error) {
		resp, err := do(x, revision)
		if err == nil && x.id != 0 && h.isOnTrial(x) && mediaTypeOf(resp) == "application/json" {
			resp, err = h.unlessRevisionRefused(resp)
		}
		if err == nil && x.id != 0 && x.method != methodInitialize && x.method != methodDiscover {
			h.revisionWorks.Store(true)
		}
		return resp, err
	}
	wasTaken, agreed := h.revisionWorks.Load(), h.revisionToSend()
	resp, err := try(x, agreed)
	status, ok := errors.AsType[*statusError](err)
	switch {
	case !ok || !h.mayLower(status):
		return resp, err
	case x.method != methodCallTool:
		return h.lower(x, agreed, err, try)
	case wasTaken:
		status.revisionTaken = true
	case h.lowerByListing(agreed, status, try):
		x.setSent(false)
		return try(x, h.revisionToSend())
	}
	return nil, err
}

// lower repeats a request that is no tool call with older revisions, and last with none.
// It keeps the one that works.
func (h *httpClient) lower(x *exchange, revision string, first error, try attempt) (*http.Response, error) {
	for err := first; ; {
		status, ok := errors.AsType[*statusError](err)
		if !ok || !h.mayLower(status) || !refusalOf(status).stated && !h.isOnTrial(x) {
			return nil, err
		}
		if revision == noRevision {
			return nil, first
		}
		revision = cmp.Or(refusalOf(err).older(revision), noRevision)
		h.log.Debug("the server may have refused the revision in the header", "trying", revision)
		x.setSent(false)
		var resp *http.Response
		if resp, err = try(x, revision); err == nil {
			h.fallback.Store(&revision)
			h.handshake.remember()
			return resp, nil
		}
	}
}

// lowerByListing reports whether a tool call was refused for its revision, and an older one works.
// The call's error may be the tool's own, so a listing must be refused in the same way.
func (h *httpClient) lowerByListing(agreed string, refused *statusError, try attempt) bool {
	listing := h.session.newProbe()
	listing.body = encodeRequest(listing.id, listing.method, []byte("{}"))
	resp, err := try(listing, agreed)
	refused.revisionTaken = err == nil
	if again, ok := errors.AsType[*statusError](err); ok && again.code == refused.code && again.refusesRevision() == refused.refusesRevision() {
		resp, err = h.lower(listing, agreed, err, try)
	}
	if err != nil {
		return false
	}
	h.keepSessionID(listing, resp)
	_ = resp.Body.Close()
	return !refused.revisionTaken
}

// mayLower reports whether another revisionHeader might avoid a status.
func (h *httpClient) mayLower(s *statusError) bool {
	return s.afterHandshake && s.code < proxyGaveUp && h.endpoint.Protocol == "" && !s.pointsToSession() && refusalOf(s).possible
}

// isOnTrial reports whether x is harmless to repeat, and the server has yet to take a request with the revisionHeader.
func (h *httpClient) isOnTrial(x *exchange) bool {
	return !h.revisionWorks.Load() && x.method != "" && x.method != methodCallTool && h.session.revision() != "" && !h.session.modern()
}

// unlessRevisionRefused turns a success whose body refuses the revision into a *statusError.
func (h *httpClient) unlessRevisionRefused(resp *http.Response) (*http.Response, error) {
	body := resp.Body
	start, _ := io.ReadAll(io.LimitReader(body, 4<<10)) // the next read gets the same error
	resp.Body = joinedBody{io.MultiReader(bytes.NewReader(start), body), body}
	if rpc := errorIn(start); rpc == nil || !refusalOf(rpc).stated {
		return resp, nil
	}
	defer resp.Body.Close()
	return nil, h.readStatus(resp)
}

// revisionToSend returns the value of the revisionHeader, which is "" until there is a revision.
func (h *httpClient) revisionToSend() string {
	revision := h.session.revision()
	if revision == "" || h.session.modern() {
		return revision
	}
	if fallback := h.fallback.Load(); fallback != nil {
		return *fallback
	}
	return cmp.Or(h.handshake.answered, revision)
}
