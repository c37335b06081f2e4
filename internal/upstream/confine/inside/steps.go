// Package inside is the first process in a confined server's namespaces. It is the running
// program itself, started again: this package's init carries out a list of steps, starts the
// server, and exits when the server does.
//
// The package must import nothing but syscall and unsafe. Go initialises packages in the order of
// their paths, each as soon as its imports are ready. So this init runs before that of os, and
// before any package that imports os, whatever program embeds mcprt.
package inside

// Variable is set in the environment of the first process, and holds nothing else.
const Variable = "MCPRT_CONFINING"

// The descriptors that the first process gets.
const (
	// Control brings the steps. After them, a byte asks every process to end, and the end of the pipe kills them all.
	Control = 3
	// Report is closed when the server has started. If a step fails, it first gets the error's number, as one
	// byte, and then the step.
	Report = 4
)

// The machine's files are under Old, and the server's under New, from Begin until Enter.
const (
	Old = "/old"
	New = "/new"
)

// A Step is an operation and two operands. Each of the three is sent as its length, in four bytes
// with the lowest first, and then its text.
type Step struct{ Op, A, B string }

// The operations. A mount is made at A.
const (
	Begin      = "prepare the mounts"
	Folder     = "make the folder"
	File       = "make the file"
	Link       = "make the link"     // to B
	Memory     = "mount a tmpfs at"  // with the options B
	Processes  = "mount a procfs at" // with the options B
	Terminals  = "mount a devpts at" // with the options B
	Readable   = "mount, read only," // B
	Writable   = "mount"             // B
	Device     = "mount the device"  // B
	Cover      = "cover"             // a file, unless it is gone or out of reach
	Seal       = "make read only"
	Enter      = "change the root"
	Loopback   = "raise the loopback interface"
	Ruleset    = "make a Landlock ruleset" // from the landlock_ruleset_attr in B
	Allow      = "allow writing to"        // with the rights in B, as eight bytes
	Restrict   = "drop privileges"         // and apply the ruleset, and the seccomp program in B
	WorkingDir = "enter the folder"
	Argument   = "add an argument" // B
	Setting    = "add a variable"  // B
	Run        = "run"             // the last step
)
