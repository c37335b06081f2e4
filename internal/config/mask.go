package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/policies"
)

// Mask stands for text that is not shown.
const Mask = "***"

// Masked returns a copy of the entry that may be shown, and the keys in which it
// found a secret written out. Placeholders stay. Any value of a header or a variable
// may be a secret, so of those only the ones that choose what code runs are kept.
func (s *Server) Masked() (shown Server, secretKeys []string) {
	m := masker{listed: map[string]bool{}}
	for _, name := range s.Secrets {
		m.listed[strings.ToLower(name)] = true
	}
	shown = *s
	shown.Headers, shown.Env = m.table("headers", s.Headers), m.table("env", s.Env)
	shown.Client.Secret = auth.NewSecret(m.secret("client_secret", s.Client.Secret.Reveal()))
	m.repeats = strings.NewReplacer(m.known...)
	shown.URL, shown.Command = m.text("url", s.URL), m.text("command", s.Command)
	shown.Args, shown.TokenCommand = m.args("args", s.Args), m.args("token_command", s.TokenCommand)
	return shown, slices.Compact(m.keys)
}

// A masker notes where it has met secrets.
type masker struct {
	listed  map[string]bool // the entry's own secrets, in lower case
	keys    []string
	known   []string          // each secret and its Mask
	repeats *strings.Replacer // of those, once all are known
}

func (m *masker) table(key string, values map[string]string) map[string]string {
	shown := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key, value := key+"."+name, values[name]
		if m.isSecretName(name) {
			shown[name] = m.secret(key, value)
		} else if shown[name] = m.text(key, value); !shapes().loader.MatchString(name) {
			shown[name] = maskLiterals(value)
		}
	}
	return shown
}

func (m *masker) isSecretName(name string) bool {
	return m.listed[strings.ToLower(name)] || policies.IsCredentialName(name)
}

func (m *masker) secret(key, value string) string {
	shown := maskLiterals(value)
	if shown != value {
		m.keys = append(m.keys, key)
		if words := strings.Fields(value); len(words) > 0 && len(words[len(words)-1]) >= 8 {
			m.known = append(m.known, words[len(words)-1], Mask) // as in "Bearer TOKEN"
		}
	}
	return shown
}

func (m *masker) args(key string, args []string) []string {
	shown := slices.Clone(args)
	for i, arg := range args {
		if i > 0 && m.isSecretFlag(args[i-1]) && !strings.HasPrefix(arg, "--") {
			shown[i] = m.secret(key, arg)
		} else {
			shown[i] = m.text(key, arg)
		}
	}
	return shown
}

func (m *masker) isSecretFlag(arg string) bool {
	return strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--no-") && !strings.ContainsAny(arg, "= ") && m.isSecretName(arg)
}

// text masks the parts of text that their name or their look marks as secret.
func (m *masker) text(key, text string) string {
	shown, shape := text, shapes()
	if m.repeats != nil {
		shown = m.repeats.Replace(shown)
	}
	shown = placeholder.ReplaceAllStringFunc(shown, func(match string) string {
		if m.isSecretName(placeholder.FindStringSubmatch(match)[1]) {
			return maskLiterals(match) // its default
		}
		return match
	})
	shown = shape.userInfo.ReplaceAllStringFunc(shown, func(match string) string {
		user, password, found := strings.Cut(match[len("://"):len(match)-len("@")], ":")
		if !found {
			return match
		}
		return "://" + user + ":" + maskLiterals(password) + "@"
	})
	shown = shape.word.ReplaceAllStringFunc(m.namedValues(shown), func(word string) string {
		if strings.HasPrefix(word, "${") || !shape.prefixed.MatchString(word) && !looksRandom(word) {
			return word
		}
		return Mask
	})
	if shown != text {
		m.keys = append(m.keys, key)
	}
	return shown
}

// namedValues masks the value in TOKEN=x, "token": "x", --token x and the like.
func (m *masker) namedValues(text string) string {
	var shown strings.Builder
	from := 0
	for _, at := range shapes().name.FindAllStringSubmatchIndex(text, -1) {
		if at[0] < from || !m.isSecretName(text[max(at[2], at[4]):max(at[3], at[5])]) {
			continue
		}
		if before := text[:at[0]]; strings.HasSuffix(before, "${") || strings.HasSuffix(before, "${env:") {
			continue
		}
		value := shapes().value.FindString(text[at[1]:])
		shown.WriteString(text[from:at[1]] + maskLiterals(value))
		from = at[1] + len(value)
	}
	return shown.String() + text[from:]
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
		if from = at[1]; at[5]-at[4] > len(":-") {
			shown = append(shown, rest[at[0]:at[4]], ":-"+Mask+"}")
		} else {
			shown = append(shown, rest[at[0]:at[1]])
		}
	}
	literal(rest[from:])
	return strings.Join(shown, "")
}

// looksRandom reports whether a long word keeps changing between letters and digits.
func looksRandom(word string) bool {
	changes := 0
	for i := 1; i < len(word); i++ {
		if a, b := min(word[i-1], word[i]), max(word[i-1], word[i]); '0' <= a && a <= '9' && b >= 'A' && b != '_' {
			changes++
		}
	}
	return len(word) >= 20 && changes >= 4
}

type secretShapes struct{ scheme, harmless, userInfo, name, value, word, prefixed, loader *regexp.Regexp }

// shapes is compiled on demand, since few commands need it.
var shapes = sync.OnceValue(func() secretShapes {
	return secretShapes{
		scheme:   regexp.MustCompile(`^["']?(?i:(?:bearer|basic|token) +)?`),
		harmless: regexp.MustCompile(`^(?:[ "':/]|\$\$\{[A-Z][A-Z_]*\})*$`), // $${NAME} is a variable that the server itself expands
		userInfo: regexp.MustCompile(`://[^/\s]+@`),
		name:     regexp.MustCompile(`([\w.-]+)["']? *[=:] *|(--[\w-]+) +`),
		value:    regexp.MustCompile(`^(?:"[^"]*|'[^']*|(?i:(?:bearer|basic|token) +)?[^\s"']*)`),
		word:     regexp.MustCompile(`(?:\$\{)?[\w+-]+`),
		prefixed: regexp.MustCompile(`^(?:[sr]k[-_]|gh[opsu]_|github_pat_|glpat-|xox[a-z]-|lin_api_|ntn_|secret_|AKIA|AIza|eyJ).{8}`),
		loader:   regexp.MustCompile(`(?i)^(?:PATH|HOME|(?:BASH_)?ENV|(?:LD|DYLD|NODE|NPM|PIP|UV|GIT|DOCKER|JAVA)_.*|(?:PYTHON|PERL|RUBY).*)$`),
	}
})
