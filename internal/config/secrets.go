package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/secret/credential"
)

// note records the credentials in a named value, and reports whether the whole value is a credential.
func (r *resolver) note(name, value string) bool {
	r.found = append(r.found, r.server.finder().Value(name, value)...)
	return r.isCredential(name, value)
}

func (r *resolver) isCredential(name, value string) bool {
	return !credential.HasName(r.server.NotSecrets, name) && (credential.HasName(r.server.Secrets, name) || credential.Is(name, value))
}

// noteSecret records a value that is a credential whatever its name.
func (r *resolver) noteSecret(name, value string) {
	r.found = append(r.found, credential.Match{Secret: value, Names: []string{name}})
}

// noteEndpoint records the credentials in the command lines and the variables.
func (r *resolver) noteEndpoint(e *Endpoint) {
	finder := r.server.finder()
	for _, args := range [][]string{append([]string{e.Command}, e.Args...), e.TokenCommand} {
		r.found = append(r.found, slices.Concat(finder.Args(args)...)...)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		r.note(name, e.Env[name])
	}
}

// finder also finds the values that not_secrets names. Such a value is then exempt under any other name too.
func (s *Server) finder() credential.Finder {
	return credential.Finder{Listed: slices.Concat(s.Secrets, s.NotSecrets)}
}

func isListedIn(m credential.Match, list []string) bool {
	return slices.ContainsFunc(m.Names, func(name string) bool { return credential.HasName(list, name) })
}

// A secretList is the secrets of one entry, by where they are scrubbed.
type secretList struct {
	everywhere, onlyInErrors []string
	// plainNames are the names of the secrets that are too plain to scrub from results.
	plainNames []string
}

func (r *resolver) sortSecrets() (list secretList) {
	listed, exempt := map[string]bool{}, map[string]bool{"": true}
	for _, m := range r.found {
		listed[m.Secret] = listed[m.Secret] || isListedIn(m, r.server.Secrets)
		exempt[m.Secret] = exempt[m.Secret] || isListedIn(m, r.server.NotSecrets)
	}
	for _, m := range r.found {
		switch {
		case listed[m.Secret] && m.Secret != "":
			list.everywhere = append(list.everywhere, m.Secret)
		case exempt[m.Secret]:
		case m.Guessed:
			list.onlyInErrors = append(list.onlyInErrors, m.Secret)
		case credential.IsPlain(m.Secret):
			list.onlyInErrors = append(list.onlyInErrors, m.Secret)
			list.plainNames = append(list.plainNames, strings.TrimLeft(m.Names[0], "-"))
		default:
			list.everywhere = append(list.everywhere, m.Secret)
		}
	}
	for _, texts := range []*[]string{&list.everywhere, &list.onlyInErrors, &list.plainNames} {
		slices.Sort(*texts)
		*texts = slices.Compact(*texts)
	}
	return list
}

// credentials returns the secrets that were found so far, without those that may as well be ids.
func (r *resolver) credentials() []string {
	list := r.sortSecrets()
	return append(list.everywhere, slices.DeleteFunc(list.onlyInErrors, func(secret string) bool {
		return !slices.ContainsFunc(r.found, func(m credential.Match) bool { return m.Secret == secret && !m.Guessed })
	})...)
}

// PlainSecrets returns the names under which the entry has a secret that is scrubbed
// from errors and logs, but is too plain to scrub from results.
func (s *Server) PlainSecrets(env Environment) []string {
	r := resolver{server: s, env: env}
	r.endpoint()
	return r.sortSecrets().plainNames
}
