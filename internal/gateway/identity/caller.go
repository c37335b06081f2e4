// Package identity says who holds a token that a gateway is sent: a person whom the team's OIDC
// issuer vouches for, a person with a personal token, or a client from mcprt client add.
//
// An error of the kind [fault.Authorization] means that the token is no good. Any other means
// that the store or the issuer has failed, and says nothing about the token.
package identity

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// A Caller is the holder of one token. It never changes, and holds no secret.
type Caller struct {
	// ID is a person's for as long as the issuer and their sub stay the same. A client's is random.
	ID string
	// Name is a client's name, or what the issuer calls a person. A person may be able to choose it.
	Name     string
	IsPerson bool
	Groups   []string
	// Expires is when the token stops working, or zero.
	Expires time.Time

	key  string
	hash string // of a stored token, or ""
}

func (c Caller) withKey() *Caller {
	c.Groups = slices.Compact(slices.Sorted(slices.Values(c.Groups)))
	c.key = hashOf(fmt.Sprintf("%q %q %q", c.ID, c.hash, c.Groups))
	return &c
}

// Key is the same for the access tokens of one person that have the same groups. Each stored token has its own.
func (c *Caller) Key() string { return c.key }

// Account returns the account that the caller acts as.
func (c *Caller) Account() auth.Account {
	if c.IsPerson {
		return config.PersonAccount(c.ID, c.Name)
	}
	return config.AddedClientAccount(c.Name, c.ID)
}

// Rights returns what the caller may use, and how often.
func (c *Caller) Rights(team *config.Team) (policies.Restriction, config.Rate) {
	if !c.IsPerson && len(c.Groups) == 0 && !team.HasGroups() {
		return policies.Restriction{}, config.Rate{}
	}
	return team.Rights(c.Groups)
}

// A stored token is its prefix, the key of its owner's record, _ and a secret.
const (
	clientPrefix   = "mcprt_c_"
	personalPrefix = "mcprt_p_"
)

func newToken(prefix, owner string) string { return prefix + owner + "_" + rand.Text() + rand.Text() }

// ownerOf returns the key in a stored token with the prefix, or "".
func ownerOf(token, prefix string) string {
	rest, ok := strings.CutPrefix(token, prefix)
	owner := rest[:max(strings.LastIndexByte(rest, '_'), 0)]
	if !ok || config.CheckName(owner) != nil {
		return ""
	}
	return owner
}

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func newID() string { return strings.ToLower(rand.Text()[:12]) }

// refuse takes only our own words, since they go into a header.
func refuse(why string) error { return fault.New(fault.Authorization, "%s", why) }

var errUnknown = refuse("the token is not one that this gateway knows")
