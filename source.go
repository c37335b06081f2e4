// Package mcprt holds the files that the mcprt command hands to guest authors and to Python.
// It is at the root because a package can embed only what is below it.
//
// The package is part of mcprt's inside: its API may change in any release. Programs
// embed mcprt with package [github.com/mcprt/mcprt/runtime], and guests are written
// with package [github.com/mcprt/mcprt/guest-sdk].
package mcprt

import "embed"

// Source holds the guest SDK, the Python package and their licence.
//
//go:embed guest-sdk clients/python/mcprt/*.py clients/python/mcprt/py.typed LICENSE
var Source embed.FS
