package policies

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/rawjson"
)

const (
	// minSecretLength keeps values such as "true" from being scrubbed out of
	// every result.
	minSecretLength = 8
	redacted        = "[REDACTED]"
)

// IsCredentialName reports whether a header or variable with this name holds a
// credential: X-Api-Key and PGPASSWORD do; TOKEN_FILE and MAX_TOKENS do not.
func IsCredentialName(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '_' || r == '-' || r == '.' })
	if len(words) == 0 || slices.Contains(describesCredential, words[len(words)-1]) {
		return false
	}
	return slices.ContainsFunc(words, credentialWord.MatchString)
}

var (
	credentialWord = regexp.MustCompile(
		`(token|secret|password|passwd|passphrase|credentials?|(api|access|secret|private)key)$|^(key|auth|authorization|bearer|cookie|pass|pat)$`)
	describesCredential = []string{"file", "path", "dir", "url", "uri", "endpoint", "mode", "type", "method", "name"}
)

// A Redactor removes known secrets from text. It goes by value, never by a
// field's name, so a "next_page_token" is kept. It is safe for concurrent use.
type Redactor struct {
	spellings []string
	replacer  *strings.Replacer
	unescaped []string // the spellings, as [unescape] leaves them
}

// NewRedactor returns a Redactor for those secrets that are 8 bytes or longer.
// It knows each one plain, JSON-escaped, URL-encoded and in base64.
func NewRedactor(secrets []string) *Redactor {
	var spellings []string
	for _, secret := range secrets {
		if len(secret) >= minSecretLength {
			spellings = append(spellings, spell(secret)...)
		}
	}
	// Longest first, so that a secret that contains another goes whole.
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	spellings = slices.Compact(spellings)
	var pairs, unescaped []string
	for _, spelling := range spellings {
		pairs = append(pairs, spelling, redacted)
		if plain := unescape(spelling); len(plain) >= minSecretLength && !slices.Contains(unescaped, plain) {
			unescaped = append(unescaped, plain)
		}
	}
	return &Redactor{spellings, strings.NewReplacer(pairs...), unescaped}
}

func spell(secret string) []string {
	quoted := rawjson.String(secret)
	escaped := string(quoted[1 : len(quoted)-1])
	spellings := []string{
		secret, escaped, strings.ReplaceAll(escaped, "/", `\/`), url.QueryEscape(secret), url.PathEscape(secret),
	}
	// Inside a longer base64 text the secret starts at one of three alignments.
	// Each gives a run of characters that depends on nothing around it.
	for lead := range 3 {
		padded := append(make([]byte, lead), secret...)
		first, last := (lead*8+5)/6, len(padded)*8/6
		spellings = append(spellings,
			base64.RawStdEncoding.EncodeToString(padded)[first:last],
			base64.RawURLEncoding.EncodeToString(padded)[first:last])
	}
	return spellings
}

// Text returns text without the secrets.
func (r *Redactor) Text(text string) string {
	if holdsAny(text, r.spellings) {
		text = r.replacer.Replace(text)
	}
	if !r.holdsEscaped(text) {
		return text
	}
	for _, secret := range r.unescaped {
		text = replaceEscaped(text, secret)
	}
	return text
}

func holdsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func (r *Redactor) holdsEscaped(text string) bool {
	return len(r.unescaped) > 0 && holdsAny(unescape(text), r.unescaped)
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

// JSON returns valid JSON without the secrets. Only the strings and numbers
// that held one change; every other byte stays as it was.
func (r *Redactor) JSON(data []byte) []byte {
	if len(r.spellings) == 0 {
		return data
	}
	if text := string(data); !holdsAny(text, r.spellings) && !r.holdsEscaped(text) {
		return data
	}
	clean := make([]byte, 0, len(data))
	for start := 0; start < len(data); {
		end := start + 1
		switch c := data[start]; {
		case c == '"':
			end = rawjson.StringEnd(data, start)
			clean = append(clean, r.token(data[start:end], unquote(data[start:end]))...)
		case c == '-' || '0' <= c && c <= '9':
			for end < len(data) && strings.IndexByte("0123456789+-.eE", data[end]) >= 0 {
				end++
			}
			clean = append(clean, r.token(data[start:end], string(data[start:end]))...)
		default:
			clean = append(clean, c)
		}
		start = end
	}
	return clean
}

// token returns raw, a JSON token that means text, or its scrubbed replacement.
func (r *Redactor) token(raw []byte, text string) []byte {
	if len(text) >= minSecretLength {
		if scrubbed := r.Text(text); scrubbed != text {
			return rawjson.String(scrubbed)
		}
	}
	return raw
}

func unquote(quoted []byte) string {
	var text string
	if bytes.IndexByte(quoted, '\\') < 0 || json.Unmarshal(quoted, &text) != nil {
		return string(bytes.Trim(quoted, `"`))
	}
	return text
}
