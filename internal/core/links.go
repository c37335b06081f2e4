package core

import (
	"crypto/sha256"
	"sync"
)

// links remembers which integration gave each URI that went out without an integration's name in it.
// It holds the latest URIs only, and those as digests, since a URI may be long or private.
type links struct {
	mu           sync.Mutex
	newer, older map[[sha256.Size]byte]string
	// givers holds the names of the integrations that have given a link without declaring resources.
	givers sync.Map
}

func (s *Session) linkKey(uri string) [sha256.Size]byte {
	return sha256.Sum256([]byte(s.account.Key + "\x00" + uri))
}

// noteGiver records that the session's account has got a URI from an integration.
func (s *Session) noteGiver(uri, integration string) {
	const generation = 8192
	l, key := &s.core.links, s.linkKey(uri)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.newer == nil || len(l.newer) == generation {
		l.newer, l.older = map[[sha256.Size]byte]string{}, l.newer
	}
	l.newer[key] = integration
}

// giver returns the integration that the session's account has got a URI from, or "".
func (s *Session) giver(uri string) string {
	l, key := &s.core.links, s.linkKey(uri)
	l.mu.Lock()
	defer l.mu.Unlock()
	if integration, ok := l.newer[key]; ok {
		return integration
	}
	return l.older[key]
}

// noteGivesLinks records that an integration has given a link without declaring resources. For a
// tenant's own, that is kept as one of the account's links, so it is bounded and concerns no other tenant.
func (s *Session) noteGivesLinks(integration string) {
	if s.isTenants(integration) {
		s.noteGiver("\x00"+integration, integration)
	} else {
		s.core.links.givers.Store(integration, true)
	}
}

func (s *Session) givesLinks(integration string) bool {
	if s.isTenants(integration) {
		return s.giver("\x00"+integration) != ""
	}
	_, gives := s.core.links.givers.Load(integration)
	return gives
}
