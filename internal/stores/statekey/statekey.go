// Package statekey makes the digests by which a home and a database both find a record of
// state. A home keeps no account's name, so its records can be copied only under these digests.
package statekey

import (
	"crypto/sha256"
	"fmt"
)

// Size is a digest's length in bytes.
const Size = 16

// Account returns the digest of an account's name.
func Account(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:Size:Size]
}

// Owner returns the digest of a state.Owner.
func Owner(integration, source string) []byte {
	return Account(fmt.Sprintf("%q %q", integration, source))
}
