package network

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// authorities returns the system's certificate authorities and those that the variables
// name, or nil if the system's are all. As in Node.js, a variable that gives no certificate
// stops nothing. The error names the first such variable.
func authorities(getenv func(string) string) (pool *x509.CertPool, unusable error) {
	systemReadsSSL := runtime.GOOS != "darwin" && runtime.GOOS != "windows"
	for name := range strings.FieldsSeq(AuthorityVariables) {
		paths := getenv(name)
		if paths == "" || systemReadsSSL && strings.HasPrefix(name, "SSL_") {
			continue
		}
		if pool == nil {
			system, _ := x509.SystemCertPool() // a container may have none
			pool = cmp.Or(system, x509.NewCertPool())
		}
		if !addCertificates(pool, paths) && unusable == nil {
			unusable = fmt.Errorf("%s names %s, where no PEM certificate can be read", name, paths)
		}
	}
	return pool, unusable
}

// addCertificates reads a list of files and folders, and reports whether it found a certificate.
func addCertificates(pool *x509.CertPool, paths string) (found bool) {
	add := func(file string) {
		text, _ := files.Read(file, 16*bytesize.MiB)
		found = pool.AppendCertsFromPEM(text) || found
	}
	for _, path := range filepath.SplitList(paths) {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			add(path)
			continue
		}
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			add(filepath.Join(path, entry.Name()))
		}
	}
	return found
}
