//go:build amd64 || arm64

package inside

import (
	"syscall"
	"unsafe"
)

// These are missing from package syscall. They are the same on both processors.
const (
	sysOpenTree         = 428
	sysMoveMount        = 429
	sysCloseRange       = 436
	sysOpenat2          = 437
	sysMountSetattr     = 442
	sysLandlockCreate   = 444
	sysLandlockAddRule  = 445
	sysLandlockRestrict = 446

	attrReadOnly  = 0x1
	attrNoSetuid  = 0x2
	attrNoDevices = 0x4

	atEmptyPath = 0x1000
	atRecursive = 0x8000
)

var emptyPath [1]byte

func result(value, _ uintptr, errno syscall.Errno) (uintptr, error) {
	if errno != 0 {
		return 0, errno
	}
	return value, nil
}

func failure(_, _ uintptr, errno syscall.Errno) error {
	_, err := result(0, 0, errno)
	return err
}

// inTurn stops at the first error.
func inTurn(calls ...func() error) error {
	for _, call := range calls {
		if err := call(); err != nil {
			return err
		}
	}
	return nil
}

// begin moves to a root in memory that holds Old and New.
func begin() error {
	const closeOnExec, staging = 0x4, "/proc" // any folder would do, and this one is sure to exist
	return inTurn(
		// A descriptor that mcprt inherited must not reach the server.
		func() error { return failure(syscall.Syscall(sysCloseRange, Control, 1<<32-1, closeOnExec)) },
		func() error { return syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "") },
		func() error { return syscall.Mount("tmpfs", staging, "tmpfs", 0, "") },
		func() error { return syscall.Mkdir(staging+Old, 0o700) },
		func() error { return syscall.Mkdir(staging+New, 0o700) },
		func() error { return syscall.PivotRoot(staging, staging+Old) })
}

// enter makes New the root, and lets go of the machine's files.
func enter() error {
	return inTurn(
		func() error { return syscall.Chdir(New) },
		func() error { return syscall.PivotRoot(".", ".") },
		func() error { return syscall.Unmount(".", syscall.MNT_DETACH) })
}

// open follows no link, since a running server may have put one in the path since it was planned.
// If the path's last element is a link, the descriptor is the link's own.
func open(path string) (uintptr, error) {
	const pathOnly, noLinks = 0x200000, 0x4
	how := struct{ flags, mode, resolve uint64 }{pathOnly | syscall.O_NOFOLLOW | syscall.O_CLOEXEC, 0, noLinks}
	name := append([]byte(path), 0)
	return result(syscall.Syscall6(sysOpenat2, 0, uintptr(unsafe.Pointer(&name[0])), uintptr(unsafe.Pointer(&how)), unsafe.Sizeof(how), 0, 0))
}

func release(fd uintptr) { _ = syscall.Close(int(fd)) }

func setAttributes(mount, flags uintptr, set uint64) error {
	attr := [4]uint64{set}
	return failure(syscall.Syscall6(sysMountSetattr, mount, uintptr(unsafe.Pointer(&emptyPath)), atEmptyPath|flags, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0))
}

func bind(from, to string, attributes uint64) error {
	const clone, bothByDescriptor = 0x1, 0x4 | 0x40
	source, err := open(from)
	if err != nil {
		return err
	}
	defer release(source)
	target, err := open(to)
	if err != nil {
		return err
	}
	defer release(target)
	tree, err := result(syscall.Syscall(sysOpenTree, source, uintptr(unsafe.Pointer(&emptyPath)), clone|syscall.O_CLOEXEC|atEmptyPath|atRecursive))
	if err != nil {
		return err
	}
	defer release(tree)
	if err := setAttributes(tree, atRecursive, attributes|attrNoSetuid); err != nil {
		return err
	}
	return failure(syscall.Syscall6(sysMoveMount, tree, uintptr(unsafe.Pointer(&emptyPath)), target, uintptr(unsafe.Pointer(&emptyPath)), bothByDescriptor, 0))
}

func seal(path string) error {
	mount, err := open(path)
	if err != nil {
		return err
	}
	defer release(mount)
	return setAttributes(mount, 0, attrReadOnly)
}

func raiseLoopback() error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer release(uintptr(socket))
	request := [40]byte{'l', 'o', syscall.IFNAMSIZ: syscall.IFF_UP}
	return failure(syscall.Syscall(syscall.SYS_IOCTL, uintptr(socket), syscall.SIOCSIFFLAGS, uintptr(unsafe.Pointer(&request))))
}

func allow(ruleset uintptr, path, rights string) error {
	const pathBeneath = 1
	fd, err := open(path)
	if err != nil {
		return err
	}
	defer release(fd)
	rule := append([]byte(rights), byte(fd), byte(fd>>8), byte(fd>>16), byte(fd>>24))
	return failure(syscall.Syscall6(sysLandlockAddRule, ruleset, pathBeneath, uintptr(unsafe.Pointer(&rule[0])), 0, 0, 0))
}

func prctl(option, value uintptr) error {
	return failure(syscall.Syscall6(syscall.SYS_PRCTL, option, value, 0, 0, 0, 0))
}

func restrict(ruleset uintptr, filter string) error {
	const (
		noRootForGood = 0x3 // uid 0 gains no capability by running a program
		noNewPrivs    = 38
		filterMode    = 2
	)
	header, none := [2]uint32{0x20080522}, [6]uint32{}
	instructions := []byte(filter)
	program := syscall.SockFprog{Len: uint16(len(filter) / 8), Filter: (*syscall.SockFilter)(unsafe.Pointer(&instructions[0]))}
	return inTurn(
		func() error { return prctl(syscall.PR_SET_SECUREBITS, noRootForGood) },
		func() error { return prctl(noNewPrivs, 1) },
		func() error {
			return failure(syscall.Syscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0))
		},
		// This process's other threads keep their rights, so the server must not be able to trace it.
		func() error { return prctl(syscall.PR_SET_DUMPABLE, 0) },
		func() error { return failure(syscall.Syscall(sysLandlockRestrict, ruleset, 0, 0)) },
		func() error {
			return failure(syscall.Syscall(syscall.SYS_PRCTL, syscall.PR_SET_SECCOMP, filterMode, uintptr(unsafe.Pointer(&program))))
		})
}
