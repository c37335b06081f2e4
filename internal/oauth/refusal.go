package oauth

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/fault"
)

// A Code is what an issuer's refusal means, whatever its words. Errors wrap it, for errors.Is.
type Code string

// The codes that change what happens next.
const (
	InvalidClient      Code = "invalid_client"
	InvalidGrant       Code = "invalid_grant"
	InvalidScope       Code = "invalid_scope"
	InvalidTarget      Code = "invalid_target"
	InvalidRedirect    Code = "invalid_redirect_uri"
	invalidMetadata    Code = "invalid_client_metadata"
	invalidRequest     Code = "invalid_request"
	unauthorizedClient Code = "unauthorized_client"
	unsupportedGrant   Code = "unsupported_grant_type"
	missingAudience    Code = "missing_audience"
	outage             Code = "temporarily_unavailable"
	otherRefusal       Code = "refused"
)

func (c Code) Error() string { return string(c) }

// A reason is an issuer's own words for a Code. They hold no secret.
type reason struct {
	words string
	code  Code
}

func (r reason) Error() string { return r.words }
func (r reason) Unwrap() error { return r.code }

// A complaint is the error and error_description of RFC 6749, or what an issuer has in their place.
type complaint struct{ code, description string }

func (r *response) complaint() complaint {
	var answer struct {
		Error       json.RawMessage `json:"error"`
		Description string          `json:"error_description"`
		Message     string          `json:"message"`
		Detail      string          `json:"detail"`
	}
	var nested struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	decode(r.fields(), &answer)
	decode(answer.Error, &nested)
	return complaint{cmp.Or(scalar(answer.Error), nested.Code), cmp.Or(answer.Description, nested.Message, answer.Message, answer.Detail)}
}

func (c complaint) meaning() Code {
	code := Code(c.code)
	says := func(words ...string) bool { return mentions(c.description, words...) }
	switch {
	case code == InvalidGrant:
		return code
	case says("aadsts90009:"): // Entra's answer to a refresh that names no scope
		return InvalidScope
	case code == "invalid_resource" || says("resource parameter", "'resource'") || code == invalidRequest && says("resource"):
		return InvalidTarget
	case code == invalidRequest && says("scope"):
		return InvalidScope
	case (code == invalidRequest || code == invalidMetadata) && says("redirect"):
		return InvalidRedirect
	case code != InvalidTarget && code != InvalidClient && says("audience", "service not found"):
		return missingAudience
	}
	switch code {
	case InvalidClient, InvalidScope, InvalidTarget, InvalidRedirect, invalidMetadata, invalidRequest, unauthorizedClient, unsupportedGrant:
		return code
	case "invalid_client_id", "bad_client_secret", "incorrect_client_credentials": // Slack's and GitHub's
		return InvalidClient
	case outage, "server_error", "slow_down", "too_many_requests",
		"ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout": // Slack's, with HTTP 200
		return outage
	}
	return otherRefusal
}

// rejectsResourceParameter reports whether an issuer says that it takes no resource parameter, whatever its value.
func rejectsResourceParameter(err error) bool {
	said, _ := errors.AsType[reason](err)
	words := strings.FieldsFunc(strings.ToLower(said.words), func(r rune) bool { return r < 'a' || r > 'z' })
	return said.code == InvalidTarget && unwantedResource().MatchString(strings.Join(words, " "))
}

var unwantedResource = sync.OnceValue(func() *regexp.Regexp {
	const parameter = `(request |body )?param(eter)?s?`
	return regexp.MustCompile(`(resource (` + parameter + `|indicators)|` + parameter + ` resource) (is |are )?` +
		`(not (supported|allowed|permitted|accepted|expected)|unsupported|(must not|cannot) be (sent|used|included|present))|` +
		`(unsupported|unknown|unexpected|unrecogni[sz]ed) ` + parameter + ` resource\b|not (support|accept|allow) (the |a )?resource ` + parameter)
})

// mentions reports whether text holds any of the words, which are in lower case.
func mentions(text string, words ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// blamesGrant reports whether the body says, in any form, that a code or a refresh token is
// no good. An issuer that stands in front of another often passes that on as its own failure.
func (r *response) blamesGrant() bool {
	text := string(r.body)
	overloaded := r.status == http.StatusServiceUnavailable || r.status == http.StatusTooManyRequests
	return !overloaded && (mentions(text, "invalid_grant", "invalidgrant") ||
		mentions(text, "refresh token", "refresh_token") && mentions(text, "invalid", "expired", "revoked", "not found", "already used"))
}

// blamesClient reports whether the issuer may have refused the way in which the client proved itself.
func (r *response) blamesClient() bool {
	if r.succeeded() || r.temporary() || r.blamesGrant() {
		return false
	}
	switch r.complaint().meaning() {
	case InvalidClient:
		return true
	case invalidRequest, unauthorizedClient, otherRefusal:
		return r.status == http.StatusUnauthorized || mentions(string(r.body), "client")
	}
	return false
}

// succeeded knows that some issuers refuse with HTTP 200.
func (r *response) succeeded() bool { return r.ok() && r.complaint().code == "" }

// refusal explains a response that is no success. It quotes two fields at most.
func (a *Agent) refusal(what, endpoint string, resp *response) *fault.Error {
	said, status := resp.complaint(), fmt.Sprintf("HTTP %d", resp.status)
	meaning := said.meaning()
	isPage := bytes.HasPrefix(bytes.TrimSpace(resp.body), []byte("<"))
	switch {
	case resp.status/100 == 3:
		return fault.New(fault.Protocol, "the issuer redirects to %s, where mcprt sends no credentials", a.show(resp.header.Get("Location"))).WithHint(tellOperator)
	case resp.blamesGrant() && (resp.temporary() || meaning == outage || said.code == ""):
		meaning = otherRefusal // not InvalidGrant, since a failing issuer may be wrong about that
	case resp.temporary():
		return a.unavailable(endpoint, resp)
	case said.code != "":
	case resp.status == http.StatusUnauthorized:
		said.code, said.description, meaning = string(InvalidClient), cmp.Or(said.description, status), InvalidClient
	case isPage && resp.status != http.StatusBadRequest: // it may be a firewall's or a hotel network's
		return fault.New(fault.Protocol, "the issuer refused %s, with %s and no OAuth error", what, status).WithHint("check the network, and try again later")
	}
	said.code = cmp.Or(said.code, status)
	return a.refused(what, said, meaning)
}

const (
	orNoResource = "if you trust the server and its issuer takes no resource parameter, as with Entra and Cognito, set resource = false in the server's entry"
	// AudienceHint is for an issuer that ignores the resource parameter.
	AudienceHint = `the issuer may need the API's identifier, as Auth0 does: set login_params = { audience = "…" } in the server's entry`
)

func (a *Agent) refused(what string, said complaint, meaning Code) *fault.Error {
	words := said.code
	if Code(words) != meaning { // scrubbing a similar secret would spoil a standard code
		words = a.quote(words)
	}
	if said.description != "" {
		words += " (" + a.quote(said.description) + ")"
	}
	kind, hint := fault.Authorization, "check the account's access at the issuer, and log in again"
	switch meaning {
	case InvalidClient:
		hint = "check client_id and its secret or key in the server's entry"
	case InvalidScope:
		hint = "set scopes in the server's entry to those that the issuer knows"
	case InvalidTarget:
		hint = "the issuer does not know this server, or not with these scopes: check url and scopes; " + orNoResource
	case InvalidRedirect:
		hint = "set redirect_url in the server's entry to an address that the issuer takes, such as http://localhost:8976/callback"
	case missingAudience:
		hint = AudienceHint
	case unauthorizedClient, unsupportedGrant:
		hint = "allow the client this kind of grant at the issuer, or check client_id and client_credentials in the server's entry"
	case outage:
		kind, hint = fault.Transport, "try again later"
	}
	return fault.New(kind, "the issuer refused %s: %w", what, reason{words, meaning}).WithHint("%s", hint)
}
