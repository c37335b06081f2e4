package policies

// A Confinement holds a stdio server to some folders, besides the system's and its own
// program's. The zero Confinement names no folder and has no network. It needs Linux: where
// the system cannot enforce it, the server does not start.
type Confinement struct {
	// Read lists the folders and files that the server can read.
	Read []string `json:"read,omitempty"`
	// Write lists those that it can change too.
	Write []string `json:"write,omitempty"`
	// Network lets the server use the network, including this machine's loopback.
	Network bool `json:"network"`
}
