package secret

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mcprt/mcprt/internal/secret/credential"
)

// A Redactor removes known secrets from text. It goes by value, never by a
// field's name, so a "next_page_token" is kept. It knows each secret as it is,
// JSON-escaped, URL-encoded and in base64. It is safe for concurrent use.
//
// How far it goes depends on whether the same text could be there by chance:
//
//   - A word, a short number or a secret under 8 bytes is removed only where it
//     stands as a whole word.
//   - A secret that could be a name, such as neo4j_db, is left in JSON keys.
//   - A secret that is generated, or has punctuation that names lack, is removed from
//     keys too, since a key cannot hold it by chance.
//
// A number in valid JSON is never changed, except by [Redactor.Text].
type Redactor struct {
	current atomic.Pointer[secretSets]

	mu                           sync.Mutex
	fixed, onlyInErrors, added   []string
	cookies, cookiesOnlyInErrors []string
	headers, headersOnlyInErrors []string
}

// secretSets holds the secrets to remove from each kind of text.
type secretSets struct{ errors, results *secretSet }

// maxAdded is how many of the secrets given to Add are kept. Older tokens have long expired.
const maxAdded = 8

// NewRedactor returns a Redactor that removes secrets from everything, and
// onlyInErrors from errors and logs alone.
func NewRedactor(secrets []string, onlyInErrors ...string) *Redactor {
	r := &Redactor{fixed: secrets, onlyInErrors: onlyInErrors}
	r.rebuild()
	return r
}

func (r *Redactor) rebuild() {
	inResults := slices.Concat(r.fixed, r.cookies, r.headers)
	for _, secret := range r.added {
		if len(secret) >= credential.MinLength && !slices.Contains(r.onlyInErrors, secret) {
			inResults = append(inResults, secret)
		}
	}
	sets := &secretSets{results: newSecretSet(inResults)}
	sets.errors = sets.results
	if all := slices.Concat(r.fixed, r.cookies, r.cookiesOnlyInErrors, r.headers, r.headersOnlyInErrors, r.added, r.onlyInErrors); len(all) > len(inResults) {
		sets.errors = newSecretSet(all)
	}
	r.current.Store(sets)
}

// Fork returns a new Redactor with r's fixed secrets, and none of the secrets given to Add.
func (r *Redactor) Fork() *Redactor { return NewRedactor(r.fixed, r.onlyInErrors...) }

// Add adds a secret that will be replaced in time, as tokens are.
func (r *Redactor) Add(secret string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(r.added, secret); i >= 0 { // still in use, so the last to go
		r.added = append(slices.Delete(r.added, i, i+1), secret)
		return
	}
	r.added = append(r.added[max(0, len(r.added)-maxAdded+1):], secret)
	r.rebuild()
}

// AddCookies adds the values of all the secret cookies that are in use. Of earlier values it
// keeps as many as Add does. They are kept apart, so that a cookie which keeps changing displaces no token.
func (r *Redactor) AddCookies(values, onlyInErrors []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	isNew := renew(&r.cookies, values)
	if renew(&r.cookiesOnlyInErrors, onlyInErrors) || isNew {
		r.rebuild()
	}
}

// AddHeaders is AddCookies for the values of an account's own headers.
func (r *Redactor) AddHeaders(values, onlyInErrors []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	isNew := renew(&r.headers, values)
	if renew(&r.headersOnlyInErrors, onlyInErrors) || isNew {
		r.rebuild()
	}
}

// renew puts values at the end of kept, and reports whether any of them is new.
func renew(kept *[]string, values []string) bool {
	if !slices.ContainsFunc(values, func(value string) bool { return !slices.Contains(*kept, value) }) {
		return false
	}
	earlier := slices.DeleteFunc(*kept, func(value string) bool { return slices.Contains(values, value) })
	*kept = slices.Concat(earlier[max(0, len(earlier)-maxAdded):], values)
	return true
}

// Text returns a line of an error or a log without any secret. No program reads
// such a line, so a key or a number in it is text like the rest.
func (r *Redactor) Text(text string) string {
	set := r.current.Load().errors
	if !set.mayBeIn(text) {
		return text
	}
	return set.replace(set.text(text, 0))
}

// JSON returns the valid JSON of an error or a notification without any secret.
// Only the strings that held one change; every other byte stays as it was. JSON
// within a string, as a tool's text often is, stays valid.
func (r *Redactor) JSON(data []byte) []byte {
	return r.current.Load().errors.scrub(data, isProtocolWord)
}

// Result is like JSON for an MCP result. It leaves the secrets that are only for errors.
func (r *Redactor) Result(data []byte) []byte {
	return r.current.Load().results.scrub(data, isProtocolWord)
}

// Binary returns bytes of no known structure without any secret. They are part of a result, or else of an error.
func (r *Redactor) Binary(data []byte, isError bool) []byte {
	set := r.current.Load().results
	if isError {
		set = r.current.Load().errors
	}
	if set.isEmpty() || !set.mayBeInData(data) {
		return data
	}
	return []byte(set.replace(string(data)))
}

// Definition is like Result for a tool's definition or a form. It treats what a
// caller must send back, such as the name and a schema's enums and defaults, as it treats keys.
func (r *Redactor) Definition(data []byte) []byte {
	return r.current.Load().results.scrub(data, isSentBack)
}

// namingKeys are the members of a definition whose values name something.
var namingKeys = []string{
	"name", "mode", "type", "required", "pattern", "format", "$ref", "$dynamicRef", "$id", "$anchor", "$dynamicAnchor", "$schema", "propertyName", "x-mcp-header",
}

// isSentBack reports whether a string in a definition names something, or is part of a value that a caller sends.
func isSentBack(path []string, value string) bool {
	keyword := ""
	for i := 0; i < len(path); i++ {
		switch path[i] {
		case "":
			continue
		case "enum", "const", "dependentRequired":
			return true
		case "default":
			return !strings.ContainsAny(value, "@=") // a connection string holds the password itself
		case "properties", "patternProperties", "$defs", "definitions":
			i++ // the next key is the author's, and no keyword
			keyword = ""
		default:
			keyword = path[i]
		}
	}
	return slices.Contains(namingKeys, keyword)
}

// isProtocolWord reports whether a member says what kind of result or content it is part of.
func isProtocolWord(path []string, value string) bool {
	key := path[len(path)-1]
	return key == "mimeType" || key == "progressToken" ||
		(key == "type" || key == "resultType") && slices.Contains([]string{"text", "image", "audio", "resource", "resource_link", "complete"}, value)
}

// Format prints none of the secrets.
func (r *Redactor) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("redactor")) }
