package identity

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

const (
	// fetchGap is the least time between two fetches, whatever tokens arrive.
	fetchGap = 2 * time.Second
	// Keys in use are fetched again at refreshAge, and are not used at staleAge unless the issuer is down.
	refreshAge, staleAge = time.Minute, 5 * time.Minute
	fetchTimeout         = 5 * time.Second
	maxDocument          = 1 << 20
)

// Endpoints are what the issuer's metadata says.
type Endpoints struct {
	Issuer        string   `json:"issuer"`
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	Keys          string   `json:"jwks_uri"`
	Scopes        []string `json:"scopes_supported"`
	AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`
}

// Endpoints returns the issuer's endpoints. Each is https, or on this machine.
func (d *Directory) Endpoints(ctx context.Context) (Endpoints, error) {
	from := d.issuer.Load()
	if from == nil {
		return Endpoints{}, fault.New(fault.Config, "the gateway has no issuer").WithHint("add [gateway.oidc] to its config")
	}
	keys, err := from.source.current(ctx)
	if err != nil {
		return Endpoints{}, err
	}
	return keys.endpoints, nil
}

// A keySet is replaced only when the issuer's documents change, so a token that it has checked needs no other check until then.
type keySet struct {
	endpoints Endpoints
	keys      []jose.JSONWebKey
	documents []byte
}

func (s *keySet) verifies(signed *jose.JSONWebSignature) bool {
	header := signed.Signatures[0].Protected
	return slices.ContainsFunc(s.keys, func(key jose.JSONWebKey) bool {
		if header.KeyID != "" && key.KeyID != header.KeyID || key.Algorithm != "" && key.Algorithm != header.Algorithm {
			return false
		}
		_, err := signed.Verify(key.Key)
		return err == nil
	})
}

// A keySource follows an issuer's keys.
type keySource struct {
	issuer string
	client *http.Client
	warn   func(error)

	mu      sync.Mutex
	keys    *keySet       // nil until a fetch has succeeded
	tried   time.Time     // when the last finished fetch began
	err     error         // its failure
	pending chan struct{} // closed when the next fetch has ended; nil if none is planned
}

func newKeySource(issuer string, transport http.RoundTripper, warn func(error)) *keySource {
	return &keySource{issuer: issuer, warn: warn, client: &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > 3 || !config.IsSecureURL(next.URL.String()) {
			return errors.New("it redirects too often, or to plain HTTP")
		}
		return nil
	}}}
}

// current returns the keys. It waits for the issuer only if there are none, or they have long been unused.
func (s *keySource) current(ctx context.Context) (*keySet, error) {
	s.mu.Lock()
	keys, age, failing := s.keys, time.Since(s.tried), s.err != nil
	if age > refreshAge {
		s.plan()
	}
	s.mu.Unlock()
	if keys != nil && (age < staleAge || failing) {
		return keys, nil
	}
	fresh, err := s.since(ctx, time.Now().Add(-fetchGap))
	if err != nil && keys != nil && ctx.Err() == nil {
		return keys, nil
	}
	return fresh, err
}

// since returns the outcome of a fetch that began after a moment.
func (s *keySource) since(ctx context.Context, moment time.Time) (*keySet, error) {
	for {
		s.mu.Lock()
		if s.tried.After(moment) {
			defer s.mu.Unlock()
			return s.keys, s.err
		}
		done := s.plan()
		s.mu.Unlock()
		select {
		case <-done:
		case <-ctx.Done():
			return nil, fault.Interrupted(ctx)
		}
	}
}

// plan sees that a fetch is on its way. s.mu is held.
func (s *keySource) plan() <-chan struct{} {
	if s.pending == nil {
		s.pending = make(chan struct{})
		time.AfterFunc(time.Until(s.tried.Add(fetchGap)), s.refresh)
	}
	return s.pending
}

func (s *keySource) refresh() {
	began := time.Now()
	keys, err := s.fetch()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && s.err == nil {
		s.warn(err)
	} else if err == nil && (s.keys == nil || !bytes.Equal(s.keys.documents, keys.documents)) {
		s.keys = keys
	}
	close(s.pending)
	s.tried, s.err, s.pending = began, err, nil
}

func (s *keySource) fetch() (*keySet, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	set := &keySet{}
	e := &set.endpoints
	if err := s.get(ctx, strings.TrimSuffix(s.issuer, "/")+"/.well-known/openid-configuration", set, e); err != nil {
		return nil, err
	}
	if e.Issuer != s.issuer {
		return nil, fault.New(fault.Config, "the issuer %s calls itself %q", s.issuer, fault.Excerpt(e.Issuer, 200)).
			WithHint("if that is your issuer, write exactly that as issuer under [gateway.oidc]")
	}
	if e.Keys == "" || slices.ContainsFunc([]string{e.Keys, e.Authorization, e.Token}, func(at string) bool { return at != "" && !config.IsSecureURL(at) }) {
		return nil, fault.New(fault.Config, "the issuer %s names no jwks_uri, or an endpoint that is not https", s.issuer).WithHint("mend the issuer's metadata")
	}
	var listed struct{ Keys []json.RawMessage }
	if err := s.get(ctx, e.Keys, set, &listed); err != nil {
		return nil, err
	} else if listed.Keys == nil {
		return nil, fault.New(fault.Config, "the jwks_uri of the issuer %s gives no list of keys", s.issuer).WithHint("mend the issuer's metadata")
	}
	for _, text := range listed.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" { // a key of an unknown kind spoils no other
			set.keys = append(set.keys, key)
		}
	}
	return set, nil
}

// get reads one of a set's documents into value.
func (s *keySource) get(ctx context.Context, address string, of *keySet, value any) (err error) {
	defer func() {
		if err != nil {
			err = fault.New(fault.Transport, "cannot read the issuer's %s: %s", address, err.Error()).
				WithHint("check issuer under [gateway.oidc], and that this machine can reach it")
		}
	}()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("HTTP %d", resp.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxDocument))
	if err != nil {
		return err
	}
	of.documents = append(of.documents, body...)
	return json.Unmarshal(body, value)
}
