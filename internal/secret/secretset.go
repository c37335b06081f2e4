package secret

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/secret/credential"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A secretSet finds and replaces every spelling of some secrets. It is never changed.
type secretSet struct {
	spellings []string
	replacer  *strings.Replacer
	unescaped []string // the spellings, as [unescape] leaves them
	cores     []string // the middle of each unescaped spelling, which no escape next to it can change
	words     []string // the spellings that count only as whole words
	// inNames holds the secrets that are removed from keys too. It may be the set itself.
	inNames *secretSet
	sieve   sieve
}

func newSecretSet(secrets []string) *secretSet {
	set := &secretSet{}
	for _, secret := range secrets {
		escaped := escapedForms(secret)
		switch {
		case secret == "":
		case credential.IsPlain(secret):
			set.words = append(append(set.words, escaped...), base64.StdEncoding.EncodeToString([]byte(secret)))
		default:
			set.spellings = append(set.spellings, escaped...)
		}
		if len(secret) >= credential.MinLength {
			set.spellings = append(set.spellings, base64Forms(escaped)...)
		}
	}
	set.spellings, set.words = longestFirst(set.spellings), longestFirst(set.words)
	var pairs []string
	for _, spelling := range set.spellings {
		pairs = append(pairs, spelling, redacted)
		if plain := unescape(spelling); len(plain) >= credential.MinLength && !slices.Contains(set.unescaped, plain) {
			const reach = len(`u0000`)
			set.unescaped = append(set.unescaped, plain)
			set.cores = append(set.cores, plain[reach:max(credential.MinLength, len(plain)-reach)])
		}
	}
	set.sieve = newSieve(slices.Concat(set.spellings, set.unescaped))
	set.replacer, set.inNames = strings.NewReplacer(pairs...), set
	if slices.ContainsFunc(secrets, credential.MayBeName) {
		set.inNames = newSecretSet(slices.DeleteFunc(slices.Clone(secrets), credential.MayBeName))
	}
	return set
}

// longestFirst orders texts so that a secret that contains another goes whole.
func longestFirst(texts []string) []string {
	slices.SortFunc(texts, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(texts)
}

func escapedForms(secret string) []string {
	quoted := rawjson.String(secret)
	escaped := string(quoted[1 : len(quoted)-1])
	return longestFirst([]string{secret, escaped, strings.ReplaceAll(escaped, "/", `\/`), url.QueryEscape(secret), url.PathEscape(secret)})
}

// base64Forms covers the three alignments at which a text can start inside longer
// base64. Each gives a run of characters that depends on nothing around it.
func base64Forms(texts []string) (forms []string) {
	for _, text := range texts {
		for lead := range 3 {
			padded := append(make([]byte, lead), text...)
			first, last := (lead*8+5)/6, len(padded)*8/6
			forms = append(forms, base64.RawStdEncoding.EncodeToString(padded)[first:last], base64.RawURLEncoding.EncodeToString(padded)[first:last])
		}
	}
	return forms
}

func (set *secretSet) isEmpty() bool { return len(set.spellings)+len(set.words) == 0 }

// mayBeIn reports false only if text holds no secret.
func (set *secretSet) mayBeIn(text string) bool {
	if set.isEmpty() || len(set.words) == 0 && len(text) < credential.MinLength {
		return false
	}
	if holdsAny(text, set.spellings) || holdsAny(text, set.words) {
		return true
	}
	plain := unescape(text)
	return holdsAny(plain, set.cores) || holdsAny(plain, set.words)
}

// replace scrubs text with no regard for its structure.
func (set *secretSet) replace(text string) string {
	if holdsAny(text, set.spellings) {
		text = set.replacer.Replace(text)
	}
	if len(set.unescaped) > 0 && holdsAny(unescape(text), set.unescaped) {
		for _, secret := range set.unescaped {
			text = replaceEscaped(text, secret)
		}
	}
	for _, word := range set.words {
		text = replaceWord(text, word)
	}
	return text
}

func holdsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func replaceEscaped(text, secret string) string {
	var clean strings.Builder
	plain, escaped, copied := unescape(text), unescaper{text: text}, 0
	for done := 0; ; done += len(secret) {
		at := strings.Index(plain[done:], secret)
		if at < 0 {
			return clean.String() + text[copied:]
		}
		done += at
		start, _ := escaped.spanOf(done)
		clean.WriteString(text[copied:max(copied, start)] + redacted)
		_, copied = escaped.spanOf(done + len(secret) - 1)
	}
}

// replaceWord replaces word where it is not part of a longer word or number.
func replaceWord(text, word string) string {
	var clean strings.Builder
	copied := 0
	for from := 0; ; {
		at := strings.Index(text[from:], word)
		if at < 0 {
			return clean.String() + text[copied:]
		}
		start, end := from+at, from+at+len(word)
		from = start + 1
		if !joined(text[:start], text[start:]) && !joined(text[:end], text[end:]) || !joined(word, text[end:]) && endsInEscape(text[:start]) {
			clean.WriteString(text[copied:start] + redacted)
			copied, from = end, end
		}
	}
}

// joined reports whether one word, or one number such as 10.0.0.1, runs from left into right.
func joined(left, right string) bool {
	inWord := func(r rune) bool {
		return r == '_' || r < utf8.RuneSelf && unicode.IsDigit(r) || unicode.IsLower(r) || unicode.IsUpper(r)
	}
	last, _ := utf8.DecodeLastRuneInString(left)
	first, _ := utf8.DecodeRuneInString(right)
	if last != '.' && first != '.' {
		return inWord(last) && inWord(first)
	}
	last, _ = utf8.DecodeLastRuneInString(strings.TrimSuffix(left, "."))
	first, _ = utf8.DecodeRuneInString(strings.TrimPrefix(right, "."))
	return unicode.IsDigit(last) && unicode.IsDigit(first)
}

// endsInEscape reports whether the letter or digit that ends text belongs to an escape or a colour code.
func endsInEscape(text string) bool {
	const longest = 24
	return finalEscape().MatchString(text[max(0, len(text)-longest):])
}

var finalEscape = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:%(?:25)?[[:xdigit:]]{2}|\\[nrt]|\\u[[:xdigit:]]{4}|\[[\d;]*m)$`)
})
