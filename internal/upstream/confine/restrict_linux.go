//go:build amd64 || arm64

package confine

import (
	"encoding/binary"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/mcprt/mcprt/internal/upstream/confine/inside"
)

// The versions of Landlock that brought what is used here.
const (
	landlockRenames = 2
	landlockScopes  = 6
	landlockSockets = 9
)

// landlockVersion is a variable so that a test can act as an older kernel.
var landlockVersion = func() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// restrictionSteps closes what the mounts leave open. Landlock stops writes to a named pipe in a
// read-only folder, every change of mounts, and the use of abstract sockets that others have made.
// Where it can, it also closes the sockets that others make in a read-only folder after the start.
func restrictionSteps(v *view, landlock int) (steps []inside.Step) {
	const changes = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK |
		unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SYM | unix.LANDLOCK_ACCESS_FS_REFER
	var connect uint64 // the program's own sockets need no right
	if landlock >= landlockSockets {
		connect = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	ruleset := unix.LandlockRulesetAttr{Handled_access_fs: changes | connect}
	if landlock >= landlockScopes {
		ruleset.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	if !v.spec.Network {
		steps = append(steps, inside.Step{Op: inside.Loopback})
	}
	steps = append(steps, inside.Step{Op: inside.Ruleset, B: bytesOf(ruleset)})
	allow := func(path string, rights uint64) {
		steps = append(steps, inside.Step{Op: inside.Allow, A: path, B: bytesOf(rights)})
	}
	allow("/dev", unix.LANDLOCK_ACCESS_FS_WRITE_FILE)
	allow("/proc", unix.LANDLOCK_ACCESS_FS_WRITE_FILE)
	for path, m := range v.mounts {
		switch {
		case m.kind == scratch:
			allow(path, changes)
		case m.kind == writable && m.isDir:
			allow(path, changes|connect)
		case m.kind == writable:
			allow(path, unix.LANDLOCK_ACCESS_FS_WRITE_FILE|connect)
		case m.kind == readable && !m.isDir && connect != 0: // it may be a socket that is named by itself
			allow(path, connect)
		}
	}
	// Abstract sockets belong to the network's namespace. If that is shared and Landlock cannot
	// keep them apart, the server gets no Unix socket that could be given an address.
	unixSockets := !v.spec.Network || landlock >= landlockScopes
	return append(steps, inside.Step{Op: inside.Restrict, B: bytesOf(seccompProgram(unixSockets))})
}

func bytesOf(value any) string {
	data, _ := binary.Append(nil, binary.LittleEndian, value) // each value has a fixed size
	return string(data)
}

// seccompProgram refuses what no namespace divides: the user's keyrings, the kernel's log, and
// sockets of families such as vsock. It refuses io_uring too, which could make such sockets.
func seccompProgram(unixSockets bool) []unix.SockFilter {
	const (
		number, architecture, firstArg, secondArg = 0, 4, 16, 24 // offsets in seccomp_data
		x32, socketType                           = 0x40000000, 0xf
		allowed, absent                           = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
		unsupported                               = unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)
	)
	var program []unix.SockFilter
	add := func(code uint16, value uint32, skipIf, skipUnless uint8) {
		program = append(program, unix.SockFilter{Code: code, K: value, Jt: skipIf, Jf: skipUnless})
	}
	load := func(offset uint32) { add(unix.BPF_LD|unix.BPF_W|unix.BPF_ABS, offset, 0, 0) }
	answer := func(action uint32) { add(unix.BPF_RET, action, 0, 0) }
	answerIf := func(value, action uint32) {
		add(unix.BPF_JMP|unix.BPF_JEQ, value, 0, 1)
		answer(action)
	}
	answerUnless := func(value, action uint32) {
		add(unix.BPF_JMP|unix.BPF_JEQ, value, 1, 0)
		answer(action)
	}

	load(architecture)
	answerUnless(map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH], absent)
	load(number)
	add(unix.BPF_JMP|unix.BPF_JGE, x32, 0, 1)
	answer(absent)
	for _, call := range []uint32{unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG, unix.SYS_IO_URING_SETUP} {
		answerIf(call, absent)
	}
	if !unixSockets { // one of a pair of datagram sockets can still send to an address
		add(unix.BPF_JMP|unix.BPF_JEQ, unix.SYS_SOCKETPAIR, 0, 7)
		load(secondArg)
		add(unix.BPF_ALU|unix.BPF_AND, socketType, 0, 0)
		answerIf(unix.SOCK_STREAM, allowed)
		answerIf(unix.SOCK_SEQPACKET, allowed)
		answer(unsupported)
	}
	answerUnless(unix.SYS_SOCKET, allowed)
	load(firstArg)
	for _, family := range []uint32{unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK} {
		answerIf(family, allowed)
	}
	if unixSockets {
		answerIf(unix.AF_UNIX, allowed)
	}
	answer(unsupported)
	return program
}
