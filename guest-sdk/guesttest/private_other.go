//go:build !unix

package guesttest

import "io/fs"

// isPrivate is true because Windows gives each user a temporary folder.
func isPrivate(fs.FileInfo) bool { return true }
