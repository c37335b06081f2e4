package config

import "cmp"

// A Team is the part of [gateway] that says who may call.
type Team struct {
	// PublicURL is where people and their clients reach the gateway, or "".
	PublicURL string
}

func (team *Team) decode(t *table) {
	team.PublicURL = cmp.Or(t.string("public_url"), team.PublicURL)
}
