package gateway

import (
	"context"

	"github.com/mcprt/mcprt/internal/fault"
	shared "github.com/mcprt/mcprt/internal/stores/folder"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// A folder holds the secrets, the spent nonces and the full results that replicas share.
type folder struct{ shared.Store }

// spend marks a nonce as used, and fails if it already was. So no answer is sent to a server twice.
func (f *folder) spend(ctx context.Context, nonce string) error {
	unused, err := f.Spend(ctx, nonce)
	if err == nil && !unused {
		return fault.AfterSend(fault.New(fault.Transport, "this requestState has been used, and the call went on from there"))
	}
	return err
}

// save stores a client's result, and removes the oldest results until all fit in room.
func (f *folder) save(ctx context.Context, client string, content []byte, room bytesize.Size) (id string, _ error) {
	if bytesize.Size(len(content)) > room {
		return "", fault.New(fault.Limit, "a full result is over the max_saved_size of %s", room).WithHint("raise that under [gateway]")
	}
	id = shared.NewID()
	return id, f.Save(ctx, client, id, content, int64(room))
}
