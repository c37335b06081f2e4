package authoring

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/release/version"
	"github.com/mcprt/mcprt/internal/secret/credential"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

// The bounds of a download. maxDownload also bounds an archive's file, and what it unpacks to.
const (
	maxDownload     = 64 * bytesize.MiB
	maxRedirects    = 10
	downloadTimeout = 5 * time.Minute
	longestSilence  = 30 * time.Second
)

const downloadByHand = "download it yourself, and install the file"

func isURL(source string) bool { return strings.Contains(source, "://") }

// parseURL accepts only an address that may be requested, shown and recorded. No error quotes the address.
func parseURL(source string) (*url.URL, error) {
	u, err := url.Parse(source)
	if err != nil {
		return nil, fault.New(fault.Usage, "that is not a valid URL").WithHint("write it like https://example.com/skills/acme.ts")
	}
	if problem := unsafeURL(u); problem != "" {
		return nil, fault.New(fault.Usage, "the URL %s", problem).WithHint("give a public HTTPS address, or %s", downloadByHand)
	}
	for pair := range strings.FieldsFuncSeq(u.RawQuery, func(r rune) bool { return r == '&' || r == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(strings.ToLower(name)) // no server reads a name that is malformed
		if value != "" && (credential.IsName(name) || name == "key" || name == "sig" || strings.HasSuffix(name, "signature")) {
			return nil, fault.New(fault.Usage, "the URL holds the parameter %q, and a credential is neither sent nor recorded", name).WithHint(downloadByHand)
		}
	}
	u.Fragment, u.RawFragment = "", ""
	return u, nil
}

// unsafeURL returns why an address must not be requested, or "".
func unsafeURL(u *url.URL) string {
	switch {
	case u.Scheme != "https" || u.Hostname() == "":
		return "is not HTTPS"
	case u.User != nil:
		return "holds a user name or password"
	}
	return ""
}

// download returns the body at an address, and the path of the address that the redirects ended at.
func download(ctx context.Context, u *url.URL) (_ []byte, finalPath string, _ error) {
	ctx, stop := context.WithTimeoutCause(ctx, downloadTimeout, fault.New(fault.Timeout, "it took over %s", downloadTimeout).WithHint(downloadByHand))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(longestSilence, func() {
		cancel(fault.New(fault.Timeout, "the server was silent for %s", longestSilence).WithHint("try again"))
	})
	defer silence.Stop()

	data, finalPath, err := get(ctx, u, func() { silence.Reset(longestSilence) })
	if err == nil {
		return data, finalPath, nil
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // a redirect's address often holds a signature
	}
	if ctx.Err() != nil {
		err = fault.Interrupted(ctx)
	} else if _, explained := errors.AsType[*fault.Error](err); !explained {
		err = fault.From(err, fault.Transport).WithHint("%s", cmp.Or(network.Hint(err), "check the address and your network"))
	}
	return nil, "", fault.Wrap(err, fault.Transport, "cannot download "+u.String())
}

// get calls heard whenever the server has sent something.
func get(ctx context.Context, u *url.URL, heard func()) (_ []byte, finalPath string, _ error) {
	transport := network.NewTransport()
	defer transport.CloseIdleConnections()
	transport.DisableCompression = true // the digest is of the file, even if a server labels a .tgz as gzip-encoded
	client := http.Client{Transport: transport, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		heard()
		req.Header.Del("Referer")
		if problem := unsafeURL(req.URL); problem != "" {
			return fault.New(fault.Denied, "it redirects to an address that %s", problem).WithHint("ask its author for a public HTTPS address")
		} else if len(via) > maxRedirects {
			return fault.New(fault.Transport, "it redirects more than %d times", maxRedirects).WithHint("check the address")
		}
		return nil
	}}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, "", err
	}
	req.Header.Set("User-Agent", "mcprt/"+version.String())
	resp, err := client.Do(req)
	if err != nil {
		return nil, "", err
	}
	defer resp.Body.Close()
	tooLarge := fault.New(fault.Limit, "it is over the limit of %s", maxDownload).WithHint(downloadByHand)
	if resp.StatusCode != http.StatusOK {
		return nil, "", refusal(resp.StatusCode)
	} else if resp.ContentLength > int64(maxDownload) {
		return nil, "", tooLarge
	}
	var body bytes.Buffer
	for err == nil && body.Len() <= int(maxDownload) {
		heard()
		var chunk [32 * bytesize.KiB]byte
		var n int
		n, err = resp.Body.Read(chunk[:])
		body.Write(chunk[:n])
	}
	if body.Len() > int(maxDownload) {
		return nil, "", tooLarge
	} else if !errors.Is(err, io.EOF) {
		return nil, "", err
	}
	return body.Bytes(), resp.Request.URL.Path, nil
}

func refusal(status int) error {
	kind, hint := fault.Transport, "try again later"
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		hint = "mcprt sends no credential; " + downloadByHand
	case http.StatusNotFound, http.StatusGone:
		kind, hint = fault.NotFound, "check the address; if the file is private, "+downloadByHand
	}
	return fault.New(kind, "the server answered HTTP %d %s", status, http.StatusText(status)).WithHint("%s", hint)
}
