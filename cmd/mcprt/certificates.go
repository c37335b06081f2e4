// Some proxies that inspect TLS make certificates with a negative serial number. Node.js and
// Python accept those, and Go does so only with this setting.
//go:debug x509negativeserial=1

package main
