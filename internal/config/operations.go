package config

import "cmp"

// Operations is the part of [gateway] that is for whoever runs it.
type Operations struct {
	// Metrics is the address at which metrics are served, or "".
	Metrics string
}

func (o *Operations) decode(t *table) {
	o.Metrics = cmp.Or(t.string("metrics"), o.Metrics)
}
