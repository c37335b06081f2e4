package upstream

import (
	"net/http"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
)

func TestARefusedRevisionIsReplacedAndRemembered(t *testing.T) {
	const taken = "2025-03-26"
	for refused, tries := range map[response]int{
		{400, ""}: 4,
		{400, "Unsupported protocol version (supported versions: 2025-03-26, 2024-11-05)"}: 2,
		{200, rpcError(-32602, "Invalid params")}:                                          4,
		{200, rpcError(-32603, "Unsupported protocol version")}:                            3,
		{406, "MCP version not supported"}:                                                 3,
		{500, "incompatible protocolVersion"}:                                              3,
		{200, `{"id":null,"error":{"code":-32022,"data":{"supported":["2025-03-26"]}}}`}:   2,
	} {
		f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
			return r.Method == methodInitialize && r.Params.ProtocolVersion != taken && reply(w, r, refused.status, refused.body)
		})
		f.works(f.client())
		f.got(tries, methodInitialize)
		f.works(f.client())
		f.got(tries+1, methodInitialize)
		f.got(2, "tools/call "+taken)
	}
}

func TestARevisionThatIsRefusedInTheHeader(t *testing.T) {
	for _, refused := range []response{{400, ""}, {400, "Unsupported protocol version"}, {200, rpcError(-32602, "Unsupported protocol version")}} {
		for taken, methods := range map[string]string{"2025-06-18": "", "2025-03-26": "tools/", noRevision: ""} {
			refusals := 0
			f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
				header := r.Header.Get(revisionHeader)
				if header == "" || taken != noRevision && header <= taken || !strings.HasPrefix(r.Method, methods) {
					return false
				}
				refusals++
				return reply(w, r, refused.status, refused.body)
			})
			f.works(f.client())
			before := refusals
			f.works(f.client())
			if f.got(2, methodCallTool); refusals != before {
				t.Errorf("%s, %v: it was not remembered", taken, refused)
			}
			f.got(2, "tools/call "+taken)
		}
	}
}

func TestWhenNoRevisionWillDo(t *testing.T) {
	f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
		return reply(w, r, http.StatusBadRequest, "unsupported protocol version "+r.Params.ProtocolVersion)
	})
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.Protocol, false, olderProtocol+") / it takes none of the revisions")
	f.got(4, methodInitialize)

	f.endpoint.Protocol = "2025-06-18"
	_, err = call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.Protocol, false, "remove its protocol setting")
	f.got(5, methodInitialize)
}

func TestAnOutageLowersNoRevision(t *testing.T) {
	f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
		return reply(w, r, http.StatusInternalServerError, "oops")
	})
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.Transport, false, "oops")
	f.got(0, "initialize 2025-06-18")
}

func TestHandshakesThatTheSDKsTypesReject(t *testing.T) {
	const rest = `"instructions":"Be brief.","capabilities":{"tools":{"listChanged":true},"prompts":{}}`
	for members, header := range map[string]string{
		`"protocolVersion":"2024-10-07",` + rest: "2024-10-07",
		`"protocolVersion":"1.0",` + rest:        "1.0",
		`"protocolVersion":"draft",` + rest:      "draft",
		`"protocolVersion":"2026-07-28",` + rest: olderProtocol,
		`"protocolVersion":1,` + rest:            "2024-11-05",
		`"protocolVersion":"2025-06-18","_meta":[],"serverInfo":{"version":1,"icons":[{"sizes":"any"}]},` + rest: "2025-06-18",
		`"protocolVersion":"2025-06-18","instructions":"Be brief.",` +
			`"capabilities":{"tools":{"listChanged":"true"},"prompts":[],"logging":true,"resources":false,"experimental":[]}`: "2025-06-18",
	} {
		f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
			return r.Method == methodInitialize && reply(w, r, http.StatusOK, `{"jsonrpc":"2.0","id":<ID>,"result":{`+members+`}}`)
		})
		c := f.client()
		f.works(c)
		f.got(1, "tools/call "+header)
		greeting := c.current.session.sdk.InitializeResult()
		if offers := greeting.Capabilities; greeting.Instructions != "Be brief." || !offers.Tools.ListChanged || offers.Prompts == nil || offers.Resources != nil {
			t.Errorf("%s: got %+v", members, offers)
		}
	}
}

func TestAToolThatSpeaksOfRevisionsIsCalledOnce(t *testing.T) {
	for _, status := range []int{400, 422, 500} {
		f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
			return r.Method == methodCallTool && reply(w, r, status, "the database has another protocol version")
		})
		c := f.client()
		for calls := 1; calls <= 2; calls++ { // only the second comes after a listing
			_, err := f.say(c, "", "")
			if err == nil || !strings.Contains(err.Error(), "the database has") || strings.Contains(err.Error(), "refused the revision") {
				t.Errorf("%d: got %v", status, err)
			}
			f.got(calls, methodCallTool)
		}
	}
}

func TestOnlyAListingTriesOlderRevisionsForACall(t *testing.T) {
	const taken = "2025-03-26"
	stated := response{400, "Unsupported protocol version"}
	for _, tc := range []struct {
		call, listing response
		taken         string
		calls         int
	}{
		{stated, stated, taken, 2},
		{response{400, ""}, response{400, ""}, taken, 2},
		{stated, stated, "no revision", 1},
		{response{422, stated.body}, stated, taken, 1},
	} {
		f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
			w.Header().Del(sessionHeader)
			refused, ok := map[string]response{methodCallTool: tc.call, methodListTools: tc.listing}[r.Method]
			return ok && r.Header.Get(revisionHeader) != tc.taken && reply(w, r, refused.status, refused.body)
		})
		if _, err := f.say(f.client(), "", ""); (err == nil) != (tc.calls == 2) {
			t.Errorf("%v: got %v", tc, err)
		}
		f.got(tc.calls, methodCallTool)
	}
}
