package config

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/oauth"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

// A Client is how an entry signs in with OAuth, as it is written. Setting any
// field implies oauth = true.
type Client struct {
	Scopes         []string
	Issuer         string
	ID             string
	Secret         auth.Secret
	PrivateKeyFile string
	KeyID          string
	MetadataURL    string
	RedirectURL    string
	// AuthorizationURL and TokenURL take the place of an issuer's metadata.
	AuthorizationURL, TokenURL string
	// Credentials is true if tokens need no login, which an assertion implies.
	Credentials                          bool
	NoResource                           bool
	LoginParams                          map[string]string
	AssertionFile                        string
	IDPIssuer, IDPClientID, IDPSecretEnv string

	// Only a program can give these.
	assertion func(context.Context, auth.Account) (auth.Secret, error)
	idpSecret auth.Secret
}

func (c Client) keys() []keyUse {
	return []keyUse{
		{"scopes", len(c.Scopes) > 0}, {"issuer", c.Issuer != ""}, {"client_id", c.ID != ""}, {"client_secret", !c.Secret.IsZero()},
		{"private_key_file", c.PrivateKeyFile != ""}, {"key_id", c.KeyID != ""}, {"client_metadata_url", c.MetadataURL != ""},
		{"redirect_url", c.RedirectURL != ""}, {"assertion_file", c.AssertionFile != ""}, {"client_credentials", c.Credentials},
		{"authorization_url", c.AuthorizationURL != ""}, {"token_url", c.TokenURL != ""},
		{"resource", c.NoResource}, {"login_params", len(c.LoginParams) > 0},
		{"idp_issuer", c.IDPIssuer != ""}, {"idp_client_id", c.IDPClientID != ""}, {"idp_client_secret_env", c.IDPSecretEnv != ""},
	}
}

func (c Client) isSet() bool {
	return slices.ContainsFunc(c.keys(), func(use keyUse) bool { return use.used })
}

func (s *Server) decodeSignIn(t *table) {
	s.Client = Client{
		Scopes: t.strings("scopes"), Issuer: t.string("issuer"),
		ID: t.string("client_id"), Secret: auth.NewSecret(t.string("client_secret")),
		PrivateKeyFile: t.string("private_key_file"), KeyID: t.string("key_id"),
		MetadataURL: t.string("client_metadata_url"), RedirectURL: t.string("redirect_url"),
		AuthorizationURL: t.string("authorization_url"), TokenURL: t.string("token_url"),
		NoResource: !t.bool("resource", true), LoginParams: t.stringMap("login_params"), AssertionFile: t.string("assertion_file"),
		IDPIssuer: t.string("idp_issuer"), IDPClientID: t.string("idp_client_id"), IDPSecretEnv: t.string("idp_client_secret_env"),
	}
	s.Client.Credentials = t.bool("client_credentials", false) || s.Client.AssertionFile != ""
	s.TokenCommand = t.strings("token_command")
	s.OAuth = t.bool("oauth", false)
	s.noOAuth = t.has("oauth") && !s.OAuth
}

func (s *Server) checkSignIn(t *table) {
	c := s.Client
	if err := oauth.CheckParams(c.LoginParams); err != nil {
		t.failWith("login_params", err)
	}
	hasAssertion := c.AssertionFile != "" || c.assertion != nil
	switch {
	case s.TokenCommand != nil && (len(s.TokenCommand) == 0 || s.TokenCommand[0] == ""):
		t.fail("token_command", "is empty", `write the program and its arguments, such as ["pass", "show", "acme"]`)
	case s.noOAuth && c.isSet():
		t.fail("oauth", "is false, but the entry sets up an OAuth client", "remove oauth = false, or the client's keys")
	case len(s.TokenCommand) > 0 && (s.OAuth || s.HasAuthorizationHeader()):
		t.fail("token_command", "clashes with OAuth or the Authorization header", "keep one way to sign in")
	case s.OAuth && s.HasAuthorizationHeader():
		t.fail("oauth", "clashes with the Authorization header", "remove one of the two")
	case !c.Secret.IsZero() && c.PrivateKeyFile != "":
		t.fail("client_secret", "clashes with private_key_file", "remove one of the two")
	case c.ID == "" && (c.Credentials && !hasAssertion || !c.Secret.IsZero() || c.PrivateKeyFile != "" && c.MetadataURL == ""):
		t.fail("", "lacks client_id", "add the id under which the client is registered at the issuer")
	case c.AuthorizationURL != "" && c.TokenURL == "":
		t.fail("", "lacks token_url", "add the issuer's token endpoint, or remove authorization_url")
	case c.TokenURL != "" && c.AuthorizationURL == "" && !c.Credentials:
		t.fail("", "lacks authorization_url", "add the page on which users log in, or set client_credentials = true")
	case c.TokenURL != "" && c.ID == "" && !hasAssertion:
		t.fail("", "lacks client_id", "add the id under which the client is registered at the issuer")
	case c.IDPIssuer == "" && (c.IDPClientID != "" || c.IDPSecretEnv != ""):
		t.fail("", "lacks idp_issuer", "add the URL of the identity provider")
	case c.IDPIssuer != "" && !hasAssertion:
		t.fail("", "lacks assertion_file", "name the file that holds your ID token from idp_issuer")
	case c.IDPSecretEnv != "" && (!IsVariableName(c.IDPSecretEnv) || looksLikeToken(c.IDPSecretEnv)):
		t.fail("idp_client_secret_env", "not the name of a variable", "write the bare name of the variable that holds the secret")
	}
}

// mayLogIn reports whether a stored login is used. An entry that says nothing about
// credentials uses a stored login even without oauth = true.
func (s *Server) mayLogIn(hasCredentialHeader bool) bool {
	silent := !s.noOAuth && s.BearerTokenEnv == "" && len(s.TokenCommand) == 0 && !hasCredentialHeader
	return !s.overrides && (s.OAuth || silent)
}

// HowToEnable completes "ask the user to" for an entry that lacks credentials, or
// returns "" if the entry takes no credentials from mcprt.
func (s *Server) HowToEnable() string {
	login, variable := "run `mcprt login "+s.Name+"`", "set the variable "+s.BearerTokenEnv+" to their token"
	switch {
	case s.URL == "" || s.Client.Credentials || s.tokens != nil:
	case len(s.TokenCommand) > 0:
		return "sign in to the program that gives its token; it has no login in mcprt"
	case s.BearerTokenEnv != "" && s.mayLogIn(false):
		return login + ", or to " + variable
	case s.BearerTokenEnv != "":
		return variable + "; it has no login"
	case s.mayLogIn(s.HasAuthorizationHeader()):
		return login
	}
	return ""
}

// signIn finds the entry's token, or else how to get a token.
func (r *resolver) signIn(e *Endpoint) {
	s := r.server
	e.SignIn = SignIn{Server: auth.Server{Name: s.Name, URL: e.URL}, MayLogIn: s.mayLogIn(e.Credentials != "")}
	token := ""
	if s.BearerTokenEnv != "" {
		token, _ = r.env.LookupEnv(s.BearerTokenEnv)
		token = r.headerValue("bearer_token_env", token)
	}
	if e.MayLogIn && (token == "" || r.forLogin) {
		e.Server, e.NeedsLogin = r.client(e), s.OAuth
	}
	switch {
	case token != "":
		e.Header.Set("Authorization", "Bearer "+token)
		e.Credentials, e.MayLogIn = "the token in "+s.BearerTokenEnv, false
		r.noteSecret(s.BearerTokenEnv, token)
	case s.tokens != nil:
		e.Credentials, e.Tokens = "the provider's token", s.tokens
	case len(s.TokenCommand) > 0:
		e.Credentials, e.TokenCommand, e.Dir = "the token from token_command", []string{r.path("token_command", s.TokenCommand[0])}, s.baseDir
		for _, arg := range s.TokenCommand[1:] {
			e.TokenCommand = append(e.TokenCommand, r.expand("token_command", arg))
		}
	case r.err != nil || e.MayLogIn:
	case s.BearerTokenEnv != "":
		r.err = fault.New(fault.NotEnabled, "%s: no token, because %s is not set", s.Name, s.BearerTokenEnv).
			WithHint("set %s to the server's token", s.BearerTokenEnv)
	case s.OAuth:
		r.err = s.overridden(fault.NotEnabled)
	}
	e.Remedy.Advice = "set bearer_token_env in its entry to a variable that holds a token"
	if s.overrides {
		e.Remedy.Advice += "; for OAuth, give the server another name than a built-in one"
	}
	if s.Scope == Program {
		e.Remedy = fault.Fix{ForProgram: "set its Server.Tokens to a provider"}
	}
}

func (s *Server) overridden(kind fault.Kind) *fault.Error {
	return fault.New(kind, "%s: a built-in name with another URL cannot use OAuth", s.Name).
		WithHint("set bearer_token_env in %s, or for OAuth give the server another name", s.File)
}

func (r *resolver) client(e *Endpoint) auth.Server {
	c := r.server.Client
	server := auth.Server{
		Name: e.Name, URL: e.URL, Header: map[string]auth.Secret{},
		Scopes: c.Scopes, Issuer: r.expand("issuer", c.Issuer),
		ClientID: r.expand("client_id", c.ID), ClientSecret: auth.NewSecret(strings.TrimSpace(r.expand("client_secret", c.Secret.Reveal()))),
		KeyID: r.expand("key_id", c.KeyID), ClientMetadataURL: r.expand("client_metadata_url", c.MetadataURL),
		RedirectURL: r.expand("redirect_url", c.RedirectURL), ClientCredentials: c.Credentials, PrivateKey: r.server.privateKey,
		AuthorizationURL: r.expand("authorization_url", c.AuthorizationURL), TokenURL: r.expand("token_url", c.TokenURL), REST: e.Type == TypeREST,
		NoResource: c.NoResource, LoginParams: map[string]string{}, Assertion: c.assertion,
		IdentityProvider: auth.IdentityProvider{
			Issuer: r.expand("idp_issuer", c.IDPIssuer), ClientID: r.expand("idp_client_id", c.IDPClientID), ClientSecret: c.idpSecret,
		},
	}
	for key, address := range map[string]string{"authorization_url": server.AuthorizationURL, "token_url": server.TokenURL} {
		if u, ok := oauth.ParseAddress(address); address != "" && (!ok || u.Scheme != "https" && !network.IsLoopback(u.Hostname())) {
			r.fail(key, "not an HTTPS address", "write it in full, such as https://login.example.com/oauth/token")
		}
	}
	for name, value := range c.LoginParams {
		server.LoginParams[name] = r.expand("login_params."+name, value)
	}
	if c.IDPSecretEnv != "" {
		server.IdentityProvider.ClientSecret = auth.NewSecret(strings.TrimSpace(r.expand("idp_client_secret_env", "${"+c.IDPSecretEnv+"}")))
	}
	if path := r.file("assertion_file", c.AssertionFile); path != "" {
		server.Assertion = func(context.Context, auth.Account) (auth.Secret, error) { return readAssertion(path) }
	}
	for name := range e.Header {
		server.Header[name] = auth.NewSecret(e.Header.Get(name))
	}
	if path := r.file("private_key_file", c.PrivateKeyFile); path != "" {
		key, err := readSecret(path)
		if err != nil && !strings.Contains(path, "-----") {
			r.fail("private_key_file", err.Error(), "name a PEM file in UTF-8 that you can read")
		} else if err != nil { // the error would quote the key
			r.fail("private_key_file", "holds a key, not the name of a file", "put the key in a file, and name that")
		}
		server.PrivateKey = key
	}
	r.noteSecret("client_secret", server.ClientSecret.Reveal())
	r.noteSecret("idp_client_secret", server.IdentityProvider.ClientSecret.Reveal())
	return server
}

// file returns the absolute path that text names, or "".
func (r *resolver) file(key, text string) string {
	path := r.path(key, text)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.server.baseDir, path)
}

func readSecret(path string) (auth.Secret, error) {
	text, err := files.Read(path, 64*bytesize.KiB)
	if err == nil {
		text, err = textfile.Decode(text)
	}
	return auth.NewSecret(string(text)), err
}

// readAssertion is called for each new token, since platforms replace the file every hour or so.
func readAssertion(path string) (auth.Secret, error) {
	assertion, err := readSecret(path)
	switch {
	case err == nil:
		return assertion, nil
	case strings.HasPrefix(filepath.Base(path), "eyJ"): // the error would quote the JWT
		return auth.Secret{}, fault.New(fault.Config, "assertion_file holds a JWT, not the name of a file").WithHint("put the JWT in a file, and name that")
	}
	return auth.Secret{}, fault.New(fault.Config, "assertion_file: %w", err).WithHint("name a file that you can read, and that holds a JWT")
}

// ResolveLogin returns what a login to the server needs, or why it has none.
func (s *Server) ResolveLogin(env Environment) (auth.Server, error) {
	refuse := func(how, instead string) (auth.Server, error) {
		return auth.Server{}, fault.New(fault.Usage, "%s has no login: %s", s.Name, how).WithHint("%s", instead)
	}
	const orOAuth = "; if the server offers OAuth too, set oauth = true in its entry"
	switch {
	case s.Err != nil || s.OAuth && !s.overrides:
	case s.URL == "":
		return refuse("it is a program that runs on this machine", "if it needs a token, give it one with env in its entry")
	case s.overrides:
		return auth.Server{}, s.overridden(fault.Usage)
	case s.tokens != nil:
		return refuse("its tokens come from Server.Tokens", "log in through that provider")
	case len(s.TokenCommand) > 0:
		return refuse("its token comes from token_command", "sign in to whatever that program reads")
	case s.BearerTokenEnv != "":
		return refuse("it uses a bearer token", "set "+s.BearerTokenEnv+" to the token"+orOAuth)
	case s.noOAuth:
		return refuse("its entry has oauth = false", "remove that from "+s.File)
	}
	e, err := s.resolve(env, true)
	if err == nil && !e.MayLogIn && !s.OAuth {
		return refuse("it signs in with "+e.Credentials, "if the server offers OAuth, set oauth = true in its entry, and remove any Authorization header")
	}
	return e.Server, err
}

// digest covers all that decides which tokens a connection gets.
func (s SignIn) digest() string {
	o := s.Server
	return digestOf(s.TokenCommand, s.MayLogIn, o.Scopes, o.Issuer, o.ClientID, o.PrivateKey.Reveal(), o.KeyID, o.ClientMetadataURL, o.ClientCredentials,
		o.NoResource, o.LoginParams, o.Assertion != nil, o.IdentityProvider.Issuer, o.IdentityProvider.ClientID, o.AuthorizationURL, o.TokenURL)
}
