// Package generic is the guest for every server that has none of its own.
package generic

import guest "github.com/mcprt/mcprt/guest-sdk"

// Integration passes each tool through, and interprets its result.
var Integration = guest.Integration{Handles: []string{"*"}}
