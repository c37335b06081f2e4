package identity

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// The bounds of a person's tokens.
const (
	maxTokens        = 20
	maxTokenLifetime = 365 * 24 * time.Hour
	MaxLabel         = 80 // characters
)

// A personRecord is stored under the person's ID, from when they first sign in to the pages.
type personRecord struct {
	Issuer  string   `json:"issuer"`
	Subject string   `json:"sub"`
	Name    string   `json:"name"`
	Groups  []string `json:"groups"`
	// Seen is when the issuer gave those groups.
	Seen   time.Time     `json:"seen"`
	Tokens []storedToken `json:"tokens"`
}

type storedToken struct {
	Token
	Hash string `json:"sha256"`
}

// A Token describes a personal token.
type Token struct {
	ID      string    `json:"id"`
	Label   string    `json:"label"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
}

// A Holder is a person with their personal tokens.
type Holder struct {
	*Caller
	Tokens []Token
}

func (r *personRecord) caller(id string) Caller {
	return Caller{ID: id, Name: cmp.Or(r.Name, printable(r.Subject)), IsPerson: true, Groups: r.Groups}
}

func (r *personRecord) liveTokens() (tokens []Token) {
	for _, t := range r.Tokens {
		if time.Now().Before(t.Expires) {
			tokens = append(tokens, t.Token)
		}
	}
	return tokens
}

// SignIn verifies an ID token for the pages' client, and notes the person's name and groups.
// nonce is the one that the sign-in began with.
func (d *Directory) SignIn(ctx context.Context, idToken, nonce string) (*Caller, error) {
	from := d.issuer.Load()
	if from == nil {
		return nil, errUnknown
	}
	said, err := from.verifyID(ctx, idToken, nonce)
	if err != nil {
		return nil, err
	}
	return d.personOf(ctx, from, said, true)
}

// personOf returns the person in a verified token, and brings their record up to date. Only a
// sign-in makes a record, so a person who only calls costs no write.
func (d *Directory) personOf(ctx context.Context, from *issuer, said claims, signsIn bool) (*Caller, error) {
	id := hashOf(from.Issuer + "\x00" + said.Subject)[:24]
	now := personRecord{Issuer: from.Issuer, Subject: said.Subject, Name: said.name(), Groups: said.groups(from.GroupsClaim), Seen: said.issued()}
	old, err := load(ctx, d.people, id)
	if err != nil {
		return nil, err
	}
	if old != nil && (!signsIn || now.Name == "") { // the two kinds of token may name a person differently
		now.Name = cmp.Or(old.Name, now.Name)
	}
	if signsIn || old != nil && now.Seen.After(old.Seen.Add(-time.Second)) &&
		(!slices.Equal(old.Groups, now.Groups) || now.Seen.Sub(old.Seen) > min(time.Hour, from.GroupsTTL/10)) {
		if err := d.note(ctx, id, now); err != nil {
			return nil, err
		}
	}
	caller := now.caller(id)
	caller.Expires = said.Expiry.Time().Add(leeway)
	return caller.withKey(), nil
}

func (d *Directory) note(ctx context.Context, id string, now personRecord) error {
	affectsTokens := false
	err := update(ctx, d.people, id, func(old *personRecord) (*personRecord, error) {
		if old == nil {
			return &now, nil
		} else if now.Seen.Before(old.Seen) { // an older token must not bring a lost group back
			return old, nil
		}
		now.Tokens, affectsTokens = old.Tokens, len(old.Tokens) > 0 && !slices.Equal(old.Groups, now.Groups)
		return &now, nil
	})
	if err != nil || !affectsTokens {
		return err
	}
	return d.Announce(ctx, config.PersonAccount(id, "").Key)
}

// Person returns someone who has signed in, with the groups that the issuer last gave.
func (d *Directory) Person(ctx context.Context, id string) (Holder, error) {
	record, until, err := d.vouchedFor(ctx, id)
	if err != nil {
		return Holder{}, err
	}
	caller := record.caller(id)
	caller.Expires = until
	return Holder{caller.withKey(), record.liveTokens()}, nil
}

func (d *Directory) vouchedFor(ctx context.Context, id string) (_ *personRecord, until time.Time, _ error) {
	record, err := load(ctx, d.people, id)
	from := d.issuer.Load()
	if err != nil {
		return nil, until, err
	} else if record == nil || from == nil || record.Issuer != from.Issuer {
		return nil, until, errUnknown
	}
	if until = record.Seen.Add(from.GroupsTTL); time.Now().After(until) {
		return nil, until, refuse("the token works again once its owner has signed in to the gateway's pages")
	}
	return record, until, nil
}

func (d *Directory) findPersonal(ctx context.Context, id, hash string) (*Caller, error) {
	record, until, err := d.vouchedFor(ctx, id)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(record.Tokens, func(t storedToken) bool { return t.Hash == hash })
	if i < 0 {
		return nil, errUnknown
	}
	caller := record.caller(id)
	caller.hash, caller.Expires = hash, slices.MinFunc([]time.Time{until, record.Tokens[i].Expires}, time.Time.Compare)
	if time.Now().After(caller.Expires) {
		return nil, errExpired
	}
	return caller.withKey(), nil
}

// MakeToken gives a person who has signed in a personal token. Its secret is not kept.
func (d *Directory) MakeToken(ctx context.Context, person, label string, lifetime time.Duration) (secret string, made Token, _ error) {
	label = strings.TrimSpace(label)
	if label == "" || utf8.RuneCountInString(label) > MaxLabel || !utf8.ValidString(label) || strings.ContainsFunc(label, isUnprintable) {
		return "", made, fault.New(fault.Usage, "a token's label must be one line of 1 to %d characters", MaxLabel)
	} else if lifetime <= 0 || lifetime > maxTokenLifetime {
		return "", made, fault.New(fault.Usage, "a token must expire within a year")
	}
	now := time.Now().UTC()
	secret, made = newToken(personalPrefix, person), Token{newID(), label, now, now.Add(lifetime)}
	return secret, made, update(ctx, d.people, person, func(record *personRecord) (*personRecord, error) {
		if record == nil {
			return nil, refuse("sign in first")
		}
		record.Tokens = slices.DeleteFunc(record.Tokens, func(t storedToken) bool { return now.After(t.Expires) })
		if len(record.Tokens) >= maxTokens {
			return nil, fault.New(fault.Limit, "you have %d tokens, which is the most", maxTokens).WithHint("revoke one first")
		}
		record.Tokens = append(record.Tokens, storedToken{made, hashOf(secret)})
		return record, nil
	})
}

// RevokeToken revokes one of a person's tokens, on every replica.
func (d *Directory) RevokeToken(ctx context.Context, person, id string) error {
	isIt := func(t storedToken) bool { return t.ID == id }
	err := update(ctx, d.people, person, func(record *personRecord) (*personRecord, error) {
		if record == nil || !slices.ContainsFunc(record.Tokens, isIt) {
			return nil, fault.New(fault.NotFound, "there is no such token")
		}
		record.Tokens = slices.DeleteFunc(record.Tokens, isIt)
		return record, nil
	})
	if err != nil {
		return err
	}
	return d.Announce(ctx, config.PersonAccount(person, "").Key)
}

// Holders returns the people who have personal tokens, sorted by name.
func (d *Directory) Holders(ctx context.Context) (holders []Holder, _ error) {
	all, err := d.people.All(ctx)
	for id, record := range all {
		if tokens := record.liveTokens(); len(tokens) > 0 {
			holders = append(holders, Holder{record.caller(id).withKey(), tokens})
		}
	}
	slices.SortFunc(holders, func(a, b Holder) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return holders, err
}

func isUnprintable(r rune) bool { return !unicode.IsPrint(r) }

// printable returns a name as one short line.
func printable(name string) string {
	runes := slices.DeleteFunc([]rune(name), isUnprintable)
	return string(runes[:min(len(runes), MaxLabel)])
}
