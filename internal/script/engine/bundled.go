package engine

// A release has the engine and its licence in these constants: internal/release/dist has the
// compiler read another file in place of this one. A constant costs nothing until it is read.
const (
	bundled = ""
	// BundledLicence is "" unless the engine is built into this program.
	BundledLicence = ""
)
