package config

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// This file finds the variables and the files that hold the gateway's own secrets, to keep them from stdio servers and guests.

// TokenVariable holds the gateway's default token, for a user who does not want a generated token.
const TokenVariable = "MCPRT_GATEWAY_TOKEN"

// secretVariables returns the names of the variables that hold the secrets which g names.
func (g *Gateway) secretVariables() []string {
	names := g.placeholders()
	if g.Database != "" {
		names = append(names, "PGPASSWORD", "PGSSLPASSWORD")
	}
	if g.OIDC != nil {
		names = append(names, placeholdersIn(g.OIDC.clientSecret)...)
	}
	for _, client := range g.Clients {
		names = append(names, client.TokenEnv)
	}
	return names
}

// isReserved reports whether only an exact name in inherit_env passes a variable on.
func (s *Server) isReserved(name string) bool {
	name = strings.ToUpper(name) // Windows ignores the case
	return name == TokenVariable || s.reserved[name]
}

// secretFiles returns every file in which PostgreSQL's driver may look for a password or a key. userHome may be "".
func (s Storage) secretFiles(userHome string) (paths []string) {
	if s.Database == "" {
		return nil
	}
	named := []string{os.Getenv("PGPASSFILE"), os.Getenv("PGSERVICEFILE"), os.Getenv("PGSSLKEY")}
	for _, usual := range []string{".pgpass", ".pg_service.conf", ".postgresql/postgresql.key"} {
		named = append(named, when(userHome != "", filepath.Join(userHome, usual)))
	}
	s, _ = s.Resolve(os.LookupEnv) // the address is expanded even if a key is not set
	if address, err := url.Parse(s.Database); err == nil && address.Scheme != "" {
		query := address.Query()
		named = append(named, query.Get("passfile"), query.Get("servicefile"), query.Get("sslkey"))
	} else {
		for _, match := range regexp.MustCompile(`\b(?:passfile|servicefile|sslkey)\s*=\s*(?:'([^']*)'|(\S+))`).FindAllStringSubmatch(s.Database, -1) {
			named = append(named, match[1]+match[2])
		}
	}
	for _, path := range named {
		if whole, err := filepath.Abs(path); path != "" && err == nil {
			paths = append(paths, whole)
		}
	}
	return paths
}
