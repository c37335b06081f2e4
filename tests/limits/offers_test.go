//go:build limits && linux

package limits

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
)

// offering is a server with instructions, and with one resource on each of its pages.
func offering(instructions string, pages int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			request
			Params struct{ Cursor string }
		}
		if json.NewDecoder(r.Body).Decode(&req) != nil || req.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		result := `{"tools":[{"name":"tool","inputSchema":{"type":"object"}}],"resourceTemplates":[]}`
		switch page, _ := strconv.Atoi(req.Params.Cursor); {
		case req.Method == "initialize":
			result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"resources":{}},"serverInfo":{"name":"acme"},"instructions":"` + instructions + `"}`
		case req.Method == "resources/list" && page+1 < pages:
			result = fmt.Sprintf(`{"resources":[{"name":"a","uri":"a://%d"}],"nextCursor":"%[1]d"}`, page+1)
		case req.Method == "resources/list":
			result = `{"resources":[{"name":"a","uri":"a://last"}]}`
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, req.ID, result)
	}
}

var offerLimits = []limit{
	{name: "pages of resources", under: 1000, past: 1002, works: `a://last`, exit: 6, refusal: `over 1000 pages.*hint: `, try: func(u *user, n int) outcome {
		u.serve(offering("", n), "")
		return u.run("resources", "acme")
	}},
	{name: "instructions", under: 7990, past: 8001, over: 30 * miB, read: 64 * miB, works: `az\n`, refusal: `> a+…`, try: func(u *user, n int) outcome {
		u.serve(offering(letters(n)+"z", 0), "")
		return u.run("tools", "acme")
	}},
}
