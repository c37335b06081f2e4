//go:build linux

package main

import (
	"bufio"
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const integration, prefix = "suite", "suite__"

// adapter makes up for the two things that the suite cannot be told: it adds the token, and
// the integration's name to a tool's or a prompt's. All else passes both ways, the Host too.
func adapter(gateway, token string) http.Handler {
	target, _ := url.Parse(gateway) // the gateway printed it
	return &httputil.ReverseProxy{
		ErrorLog: log.New(io.Discard, "", 0), // the suite cuts streams short
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL = target
			r.Out.Header.Set("Authorization", "Bearer "+token)
			if r.Out.Body == nil {
				return
			}
			body, _ := io.ReadAll(r.Out.Body)
			message, _ := rawjson.Parse(body)
			params, _ := rawjson.Parse(message.Get("params"))
			switch rawjson.Text(message.Get("method")) {
			case "tools/call", "prompts/get":
				body = message.With("params", prefixed(params)).JSON()
				if r.Out.Header.Get("Mcp-Name") != "" {
					r.Out.Header.Set("Mcp-Name", prefix+r.Out.Header.Get("Mcp-Name"))
				}
			case "completion/complete":
				ref, _ := rawjson.Parse(params.Get("ref"))
				body = message.With("params", params.With("ref", prefixed(ref)).JSON()).JSON()
			}
			r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		},
		ModifyResponse: func(resp *http.Response) error {
			original := resp.Body
			reader, writer := io.Pipe()
			resp.Body, resp.ContentLength = reader, -1
			resp.Header.Del("Content-Length")
			go func() {
				defer original.Close()
				defer writer.Close()
				for lines := bufio.NewReader(original); ; {
					line, ended := lines.ReadString('\n')
					if _, err := io.WriteString(writer, strings.ReplaceAll(line, `"name":"`+prefix, `"name":"`)); ended != nil || err != nil {
						return
					}
				}
			}()
			return nil
		},
	}
}

func prefixed(named rawjson.Object) []byte {
	return named.With("name", rawjson.String(prefix+rawjson.Text(named.Get("name")))).JSON()
}
