package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/secret/credential"
)

// Mask stands for text that is not shown.
const Mask = "***"

// Masked returns a copy of the entry that may be shown, and the keys in which it
// found a secret written out. Placeholders stay. Any value of a header or a variable
// may be a secret, so a value is shown only if it chooses what code runs, as PATH does.
func (s *Server) Masked() (shown Server, secretKeys []string) {
	m := masker{server: s, finder: credential.Finder{Listed: s.Secrets}}
	shown = *s
	shown.Headers, shown.Env = m.table("headers", s.Headers), m.table("env", s.Env)
	secret := s.Client.Secret.Reveal()
	shown.Client.Secret = auth.NewSecret(m.text("client_secret", secret, []credential.Match{{End: len(secret), Secret: secret}}))
	shown.URL, shown.Command = m.text("url", s.URL, m.finder.Text(s.URL)), m.text("command", s.Command, m.finder.Text(s.Command))
	shown.Args, shown.TokenCommand = m.args("args", s.Command, s.Args), m.args("token_command", "", s.TokenCommand)
	return shown, slices.Compact(m.keys)
}

// MaskedURL returns the URL of [Server.Masked].
func (s *Server) MaskedURL() string {
	if s.URL == "" || s.Scope == Builtin { // these need no pattern to be compiled
		return s.URL
	}
	m := masker{server: s, finder: credential.Finder{Listed: s.Secrets}}
	return m.text("url", s.URL, m.finder.Text(s.URL))
}

type masker struct {
	server *Server
	finder credential.Finder
	keys   []string // the keys in which secrets were found
	known  []string // each secret and its Mask
}

func (m *masker) table(key string, values map[string]string) map[string]string {
	shown := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key, value := key+"."+name, values[name]
		shown[name] = m.text(key, value, m.finder.Value(name, value))
		if !shapes().loader.MatchString(name) {
			shown[name] = maskLiterals(value)
		}
	}
	return shown
}

func (m *masker) args(key, program string, args []string) []string {
	shown := slices.Clone(args)
	for i, matches := range m.finder.Args(append([]string{program}, args...))[1:] {
		shown[i] = m.text(key, args[i], matches)
	}
	return shown
}

// text masks the matches in text, the secrets that were met before, the defaults of
// secret variables, and any word that looks random.
func (m *masker) text(key, text string, matches []credential.Match) string {
	slices.SortStableFunc(matches, func(a, b credential.Match) int { return a.Start - b.Start })
	shown, from := "", 0
	for _, match := range matches {
		if match.Start < from || isListedIn(match, m.server.NotSecrets) {
			continue
		}
		written := text[match.Start:match.End]
		masked := maskLiterals(written)
		if masked != written && !credential.IsPlain(match.Secret) {
			m.known = append(m.known, match.Secret, Mask)
		}
		shown, from = shown+text[from:match.Start]+masked, match.End
	}
	shown = placeholder.ReplaceAllStringFunc(strings.NewReplacer(m.known...).Replace(shown+text[from:]), func(match string) string {
		if parts := placeholder.FindStringSubmatch(match); len(m.finder.Value(parts[1], strings.TrimPrefix(parts[2], ":-"))) > 0 {
			return maskLiterals(match)
		}
		return match
	})
	shown = shapes().word.ReplaceAllStringFunc(shown, func(word string) string {
		if strings.HasPrefix(word, "${") || !credential.LooksRandom(word) {
			return word
		}
		return Mask
	})
	if shown != text {
		m.keys = append(m.keys, key)
	}
	return shown
}

// maskLiterals masks all of value but its variables, and a scheme such as Bearer.
func maskLiterals(value string) string {
	scheme := shapes().scheme.FindString(value)
	shown, rest := []string{scheme}, value[len(scheme):]
	literal := func(text string) {
		if !shapes().harmless.MatchString(text) {
			text = Mask
		}
		shown = append(shown, text)
	}
	from := 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(rest, -1) {
		if at[2] < 0 {
			continue // "$${" is part of the literal
		}
		literal(rest[from:at[0]])
		from = at[1]
		if at[5]-at[4] > len(":-") {
			shown = append(shown, rest[at[0]:at[4]], ":-"+Mask+"}")
		} else {
			shown = append(shown, rest[at[0]:at[1]])
		}
	}
	literal(rest[from:])
	return strings.Join(shown, "")
}

type secretShapes struct{ scheme, harmless, word, loader *regexp.Regexp }

// shapes is compiled on demand, since few commands need it.
var shapes = sync.OnceValue(func() secretShapes {
	return secretShapes{
		scheme:   regexp.MustCompile(`^["']?(?i:(?:bearer|basic|token) +)?`),
		harmless: regexp.MustCompile(`^(?:[ "':/]|\$\$\{[A-Z][A-Z_]*\})*$`), // $${NAME} is a variable that the server itself expands
		word:     regexp.MustCompile(`(?:\$\{)?[\w+-]+`),
		loader:   regexp.MustCompile(`(?i)^(?:PATH|HOME|(?:BASH_)?ENV|(?:LD|DYLD|NODE|NPM|PIP|UV|GIT|DOCKER|JAVA)_.*|(?:PYTHON|PERL|RUBY).*)$`),
	}
})
