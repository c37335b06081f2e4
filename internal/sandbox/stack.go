package sandbox

import (
	"context"
	"reflect"
	"sync/atomic"

	"github.com/tetratelabs/wazero/experimental"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// wazero lets a stack grow to 80 MB, and has no setting for that. Counting
// frames in the guest would not do: their sizes are known only to the compiler,
// and a safe estimate is a hundred times too high for real programs. So each
// tick reads the stack's size from the object that wazero hands to host
// functions as their Snapshotter. If a later wazero hides it, guests fail.

// maxStack is the most that may be allocated. A stack doubles as it grows, so a
// guest can count on half of this.
const maxStack = 8 * bytesize.MiB

// stackField is the index of the field that holds the stack, plus one.
var stackField atomic.Int32

// stackSize returns the bytes allocated for the stack of the calling guest.
func stackSize(ctx context.Context) (bytesize.Size, error) {
	call := reflect.ValueOf(experimental.GetSnapshotter(ctx)).Elem()
	if stackField.Load() == 0 {
		field, ok := call.Type().FieldByName("stack")
		if !ok || field.Type.Kind() != reflect.Slice {
			return 0, fault.New(fault.GuestFault, "this program's version of wazero does not show the size of a guest's stack").
				WithHint("build it with the version that mcprt's go.mod names")
		}
		stackField.Store(int32(field.Index[0]) + 1)
	}
	return bytesize.Size(call.Field(int(stackField.Load()) - 1).Len()), nil
}
