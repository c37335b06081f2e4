package main

import "testing"

func TestInternationalHostsAreFlagged(t *testing.T) {
	for host, want := range map[string]bool{
		"pay.example": false, "taxn--x.example": false, "xn--py-7kc.example": true, "www.XN--py-7kc.example": true, "p\u0430y.example": true,
	} {
		if mayImitate(host) != want {
			t.Errorf("%+q: want %v", host, want)
		}
	}
}
