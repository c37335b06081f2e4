package policies

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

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
	current atomic.Pointer[secretSet]

	mu           sync.Mutex
	fixed, added []string
}

// maxAdded is how many of the secrets given to Add are kept. Tokens come in pairs,
// and one that is a few refreshes old has long expired.
const maxAdded = 8

// NewRedactor returns a Redactor for those secrets that are 8 bytes or longer.
// It knows each one plain, JSON-escaped, URL-encoded and in base64.
func NewRedactor(secrets []string) *Redactor {
	r := &Redactor{fixed: secrets}
	r.current.Store(newSecretSet(secrets))
	return r
}

// Fork returns a Redactor with the secrets that r was made with, and room of its
// own for those that are added.
func (r *Redactor) Fork() *Redactor { return NewRedactor(r.fixed) }

// Add adds a secret that will be replaced in time, as tokens are.
func (r *Redactor) Add(secret string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(r.added, secret); i >= 0 { // still in use, so the last to go
		r.added = append(slices.Delete(r.added, i, i+1), secret)
		return
	}
	r.added = append(r.added[max(0, len(r.added)-maxAdded+1):], secret)
	r.current.Store(newSecretSet(slices.Concat(r.fixed, r.added)))
}

// Text returns text without the secrets. A JSON object or array stays valid.
func (r *Redactor) Text(text string) string { return r.current.Load().text(text, 0) }

// JSON returns valid JSON without the secrets. Only the strings and numbers
// that held one change; every other byte stays as it was. A string that holds a
// JSON object or array, as a tool's text often does, still holds one.
func (r *Redactor) JSON(data []byte) []byte {
	set := r.current.Load()
	if len(set.spellings) == 0 || !set.mayBeIn(string(data)) {
		return data
	}
	return set.json(data, 0)
}

// Format prints none of the secrets.
func (r *Redactor) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("redactor")) }

// A secretSet is never changed.
type secretSet struct {
	spellings []string
	replacer  *strings.Replacer
	unescaped []string // the spellings, as [unescape] leaves them
	cores     []string // the part of each of those that no escape around it can swallow
}

func newSecretSet(secrets []string) *secretSet {
	var spellings []string
	for _, secret := range secrets {
		if len(secret) >= minSecretLength {
			spellings = append(spellings, spell(secret)...)
		}
	}
	// Longest first, so that a secret that contains another goes whole.
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	spellings = slices.Compact(spellings)
	var pairs, unescaped, cores []string
	for _, spelling := range spellings {
		pairs = append(pairs, spelling, redacted)
		if plain := unescape(spelling); len(plain) >= minSecretLength && !slices.Contains(unescaped, plain) {
			const reach = len(`u0000`)
			unescaped = append(unescaped, plain)
			cores = append(cores, plain[reach:max(minSecretLength, len(plain)-reach)])
		}
	}
	return &secretSet{spellings, strings.NewReplacer(pairs...), unescaped, cores}
}

func spell(secret string) []string {
	quoted := rawjson.String(secret)
	escaped := string(quoted[1 : len(quoted)-1])
	spellings := []string{
		secret, escaped, strings.ReplaceAll(escaped, "/", `\/`), url.QueryEscape(secret), url.PathEscape(secret),
	}
	// Inside a longer base64 text the secret starts at one of three alignments.
	// Each gives a run of characters that depends on nothing around it.
	for _, text := range slices.Compact(slices.Sorted(slices.Values(spellings))) {
		for lead := range 3 {
			padded := append(make([]byte, lead), text...)
			first, last := (lead*8+5)/6, len(padded)*8/6
			spellings = append(spellings,
				base64.RawStdEncoding.EncodeToString(padded)[first:last],
				base64.RawURLEncoding.EncodeToString(padded)[first:last])
		}
	}
	return spellings
}

// maxNesting is how many levels of JSON within JSON are kept valid. Each costs a pass.
const maxNesting = 4

// mayBeIn reports false only if text holds no secret.
func (set *secretSet) mayBeIn(text string) bool {
	return holdsAny(text, set.spellings) || len(set.cores) > 0 && holdsAny(unescape(text), set.cores)
}

// text scrubs text that lies within depth levels of JSON.
func (set *secretSet) text(text string, depth int) string {
	if !set.mayBeIn(text) {
		return text
	}
	if start := strings.TrimSpace(text); depth < maxNesting && strings.IndexAny(start, "{[") == 0 && json.Valid([]byte(text)) {
		text = string(set.json([]byte(text), depth+1))
	}
	return set.replace(text) // a secret may be JSON itself, and span several tokens
}

// replace scrubs text with no regard for its structure.
func (set *secretSet) replace(text string) string {
	if holdsAny(text, set.spellings) {
		text = set.replacer.Replace(text)
	}
	if !holdsAny(unescape(text), set.unescaped) {
		return text
	}
	for _, secret := range set.unescaped {
		text = replaceEscaped(text, secret)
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

func (set *secretSet) json(data []byte, depth int) []byte {
	clean := make([]byte, 0, len(data))
	for start := 0; start < len(data); {
		end := start + 1
		switch c := data[start]; {
		case c == '"':
			end = rawjson.StringEnd(data, start)
			clean = append(clean, set.token(data[start:end], unquote(data[start:end]), depth)...)
		case c == '-' || '0' <= c && c <= '9':
			for end < len(data) && strings.IndexByte("0123456789+-.eE", data[end]) >= 0 {
				end++
			}
			clean = append(clean, set.token(data[start:end], string(data[start:end]), depth)...)
		default:
			clean = append(clean, c)
		}
		start = end
	}
	return clean
}

// token returns raw, a JSON token that means text, or its scrubbed replacement.
func (set *secretSet) token(raw []byte, text string, depth int) []byte {
	if len(raw) < minSecretLength {
		return raw
	}
	if scrubbed := set.text(text, depth); scrubbed != text {
		raw = rawjson.String(scrubbed)
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw
	}
	// A secret that was pasted after a backslash has lost its start to an escape, and
	// shows only in the token's own bytes.
	inside := string(raw[1 : len(raw)-1])
	if !set.mayBeIn(inside) {
		return raw
	}
	pieces := strings.Split(set.replace(inside), redacted)
	for i, piece := range pieces {
		pieces[i] = trimOpenEscape(piece)
	}
	if raw = []byte(`"` + strings.Join(pieces, redacted) + `"`); !json.Valid(raw) {
		return rawjson.String(redacted)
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
