package doctor

import (
	"context"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/pins"
)

// checkPins reports the changes that wait for the user, from the listing that has just been made.
func (in *integration) checkPins(ctx context.Context) {
	switch changes, mode, err := in.session.WaitingChanges(ctx, in.name); {
	case err != nil:
		in.warn("pins", err.Error(), fault.From(err, fault.Config).Hint())
	case len(changes) > 0:
		message := "it differs from its pinned definitions: " + pins.Summary(changes, false)
		if mode == pins.Hold {
			message += "; what is new or changed is withheld"
		}
		in.warn("pins", message, pins.ToReview(in.name).ForUser())
	}
}
