//go:build unix && !linux && !darwin && !freebsd

package daemon

import "errors"

func peerUID(int) (int, error) { return 0, errors.ErrUnsupported }
