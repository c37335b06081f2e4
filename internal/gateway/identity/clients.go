package identity

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/spell"
)

// A clientRecord is stored under the client's name.
type clientRecord struct {
	ID      string    `json:"id"`
	Hash    string    `json:"sha256"`
	Groups  []string  `json:"groups"`
	Created time.Time `json:"created"`
}

func (r *clientRecord) caller(name string) *Caller {
	return Caller{ID: r.ID, Name: name, Groups: r.Groups, hash: r.Hash}.withKey()
}

// A Client is a program that has been given a token.
type Client struct {
	*Caller
	Created time.Time
}

// AddClient returns a new client's token, which is not kept. The name must be valid.
func (d *Directory) AddClient(ctx context.Context, name string, groups []string) (token string, _ error) {
	token = newToken(clientPrefix, name)
	return token, update(ctx, d.clients, name, func(old *clientRecord) (*clientRecord, error) {
		if old != nil {
			return nil, fault.New(fault.Usage, "the gateway has a client named %q already", name).WithCommand("to replace it, first ", "client remove", name)
		}
		return &clientRecord{ID: newID(), Hash: hashOf(token), Groups: groups, Created: time.Now().UTC()}, nil
	})
}

// Clients returns the clients, sorted by name.
func (d *Directory) Clients(ctx context.Context) (clients []Client, _ error) {
	all, err := d.clients.All(ctx)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		clients = append(clients, Client{all[name].caller(name), all[name].Created})
	}
	return clients, err
}

// Client returns a client. If there is none, the error suggests the name of a client, or one of others.
func (d *Directory) Client(ctx context.Context, name string, others ...string) (*Caller, error) {
	all, err := d.clients.All(ctx)
	if err != nil {
		return nil, err
	} else if all[name] == nil {
		return nil, fault.New(fault.NotFound, "the gateway has no client named %q", name).
			WithHint("%s", spell.Hint(name, append(slices.Sorted(maps.Keys(all)), others...), "to see them, run: mcprt client list"))
	}
	return all[name].caller(name), nil
}

// RemoveClient revokes a client's token, on every replica.
func (d *Directory) RemoveClient(ctx context.Context, c *Caller) error {
	err := update(ctx, d.clients, c.Name, func(old *clientRecord) (*clientRecord, error) {
		if old != nil && old.ID != c.ID {
			return old, nil
		}
		return nil, nil
	})
	if err != nil {
		return err
	}
	return d.Announce(ctx, c.Account().Key)
}

func (d *Directory) findClient(ctx context.Context, name, hash string) (*Caller, error) {
	record, err := load(ctx, d.clients, name)
	if err != nil {
		return nil, err
	} else if record == nil || record.Hash != hash {
		return nil, errUnknown
	}
	return record.caller(name), nil
}
