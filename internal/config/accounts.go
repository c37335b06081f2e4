package config

import (
	"strings"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/audit"
)

// These keep the accounts of a gateway's clients and people apart from each other, and from any other.
const (
	clientPrefix = "client:"
	personPrefix = audit.PersonPrefix
)

// A loggedAs is the Value of an account that the audit log does not call by its key.
type loggedAs string

// ClientAccount returns the account that a [gateway.clients.NAME] entry acts as.
func ClientAccount(name string) auth.Account { return auth.Account{Key: clientPrefix + name} }

// AddedClientAccount returns the account of a client from mcprt client add. id sets it apart
// from earlier clients of that name.
func AddedClientAccount(name, id string) auth.Account {
	return auth.Account{Key: clientPrefix + name + "." + id, Value: loggedAs(clientPrefix + name)}
}

// PersonAccount returns the account of a gateway's person. name is only for the audit log.
func PersonAccount(id, name string) auth.Account {
	return auth.Account{Key: personPrefix + id, Value: loggedAs(personPrefix + id + " " + name)}
}

// ClientOf returns the name of the client whose account it is, or "".
func ClientOf(account auth.Account) string {
	key := account.Key
	if logged, ok := account.Value.(loggedAs); ok {
		key = string(logged)
	}
	if name, ok := strings.CutPrefix(key, clientPrefix); ok && CheckName(name) == nil {
		return name
	}
	return ""
}

// IsPerson reports whether the account is from [PersonAccount].
func IsPerson(account auth.Account) bool {
	_, ours := account.Value.(loggedAs)
	return ours && strings.HasPrefix(account.Key, personPrefix)
}

// PersonOf returns the id that [PersonAccount] was given.
func PersonOf(account auth.Account) string { return strings.TrimPrefix(account.Key, personPrefix) }

// IdentityOf returns what the audit log calls an account, or "" for the process's own user.
func IdentityOf(account auth.Account) string {
	if logged, ok := account.Value.(loggedAs); ok {
		return string(logged)
	}
	return account.Key
}

// SplitIdentity returns the account's key and the name in a person's identity. Both are "" for any other.
func SplitIdentity(identity string) (key, name string) {
	if strings.HasPrefix(identity, personPrefix) {
		key, name, _ = strings.Cut(identity, " ")
	}
	return key, name
}
