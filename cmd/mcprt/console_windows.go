package main

import "golang.org/x/sys/windows"

// The classic console prints the sequence that clears a progress line, until it is told to act on it.
func init() {
	var mode uint32
	if windows.GetConsoleMode(windows.Stderr, &mode) == nil {
		_ = windows.SetConsoleMode(windows.Stderr, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING)
	}
}
