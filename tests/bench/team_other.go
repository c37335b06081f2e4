//go:build unix && !linux

package main

func (b *bench) team() { panic("the group team needs Linux") }
