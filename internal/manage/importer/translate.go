package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

// A translator turns one client's server into an entry.
type translator struct {
	Machine
	list
	*entry
	from    *fields
	subject subject
	// standIns maps each value that only the client could supply to the variable that takes its place.
	standIns map[string]string
	noted    map[string]bool
	// inShellLine is true while the text at hand is for a shell, which expands variables itself.
	inShellLine bool
	// ownEnv has the entry's env while the text at hand is the command, an argument or the folder. Those may read those variables.
	ownEnv map[string]string
}

func (r *reader) translate(l list, name string, value json.RawMessage) *entry {
	e := &entry{source: l.file, name: name, project: l.project, readAs: l.client, clientRules: l.rules, variables: map[string]bool{}}
	t := &translator{Machine: r.Machine, list: l, entry: e, from: newFields(flatten(value)), standIns: map[string]string{}, noted: map[string]bool{}}
	t.subject = subject{name: name, fromRegistry: t.from.peek("gallery") != nil}
	if !rawjson.IsObject(value) {
		t.fail("it is not an object")
		return e
	}
	if l.client == opencode && len(t.from.members) == 1 && t.from.peek("enabled") != nil {
		e.skipped = "it only switches a server that is defined elsewhere"
		return e
	}
	t.address()
	if len(t.from.wrong) > 0 {
		t.skipped = "" // the earlier reason may be only a consequence of the wrong type
		t.fail("%s has the wrong type of value", quote(t.from.wrong[0]))
	}
	t.restrictions()
	t.timeouts()
	t.draft.Description = rawjson.Text(t.from.raw("description"))
	t.leftovers()
	t.check()
	return e
}

func (t *translator) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !t.noted[text] {
		t.noted[text], t.notes = true, append(t.notes, text)
	}
}

func (t *translator) fail(format string, args ...any) {
	if t.skipped == "" {
		t.skipped, t.broken = fmt.Sprintf(format, args...), true
	}
}

// quote bounds a word from a file, for a message.
func quote(word string) string { return strconv.Quote(fault.Excerpt(word, 80)) }

// flatten gives a server the usual shape. Cline nests its address under "transport", and older
// versions of Zed under "command". opencode has a command's words in one list.
func flatten(server json.RawMessage) json.RawMessage {
	var flat rawjson.Object
	for _, member := range object(server) {
		words := slices.Collect(rawjson.Elements(member.Value))
		switch {
		case (member.Name == "transport" || member.Name == "command") && rawjson.IsObject(member.Value):
			for _, inner := range object(member.Value) {
				if inner.Name == "path" {
					inner.Name = member.Name
				}
				flat = append(flat, inner)
			}
		case member.Name == "command" && len(words) > 0 && object(server).Get("args") == nil:
			args := slices.Concat([]byte("["), bytes.Join(words[1:], []byte(",")), []byte("]"))
			flat = append(flat, rawjson.Member{Name: "command", Value: words[0]}, rawjson.Member{Name: "args", Value: args})
		case member.Name == "environment" && object(server).Get("env") == nil:
			flat = append(flat, rawjson.Member{Name: "env", Value: member.Value})
		default:
			flat = append(flat, member)
		}
	}
	return flat.JSON()
}

func (t *translator) address() {
	f := t.from
	transport := fold(f.text("type", "transport", "transporttype"))
	address, command := strings.TrimSpace(f.text("httpurl", "url", "serverurl", "baseurl")), strings.TrimSpace(f.text("command"))
	switch { // these clients choose between a url and a command
	case t.client == gemini && (f.peek("httpurl") != nil || transport == "" && address != ""):
		transport = "http"
	case transport == "" && command != "" && (t.client == cline || t.client == zed):
		transport = "stdio"
	}
	remote := slices.Contains([]string{"http", "streamablehttp", "sse", "remote"}, transport)
	switch local := transport == "stdio" || transport == "local"; {
	case transport != "" && !remote && !local:
		t.fail("mcprt has no transport %s", quote(transport))
	case address == "" && command == "" && t.client == zed:
		t.fail("a Zed extension supplies its command; keep it in Zed, or find that command and use mcprt add")
	case address == "" && command == "":
		t.fail("it has neither a url nor a command")
	case address != "" && command != "" && transport == "":
		t.fail("it has both a url and a command, and no type to choose between them")
	case address == "" || command != "" && local:
		t.program(command)
	default:
		// Any other type is left for mcprt to find out, since some clients fall back to SSE.
		t.endpoint(address)
		if transport == config.TypeSSE {
			t.draft.Type = transport
		}
	}
}

func (t *translator) endpoint(address string) {
	f, d := t.from, &t.draft
	t.subject.url = t.expanded(address)
	d.URL, d.Headers = t.withoutKeys(t.text(address)), t.texts(f.table("headers", "httpheaders"))
	for header, variable := range f.table("envhttpheaders") {
		d.Headers[header] = t.reference(variable, "")
	}
	if token := f.text("bearertoken"); token != "" {
		d.Headers["Authorization"] = "Bearer " + t.text(token)
	}
	d.BearerTokenEnv = f.text("bearertokenenvvar", "bearertokenenv")
	if d.BearerTokenEnv != "" {
		t.variables[d.BearerTokenEnv] = true
	}
	t.signIn()

	sample := withDefaults(d.URL)
	if !strings.Contains(sample, "://") { // a variable has the scheme
		sample = t.expanded(d.URL)
	}
	u, err := url.Parse(sample)
	switch {
	case err != nil:
	case network.IsLoopback(u.Hostname()) && strings.EqualFold(t.name, "mcprt"):
		t.skipped = "it is mcprt's own gateway"
	case u.Scheme == "http":
		d.AllowInsecureHTTP = true
		if !network.IsLoopback(u.Hostname()) {
			t.note("it uses plain HTTP, so anyone on the way can read what is sent")
		}
	}
}

// withoutKeys puts a variable in place of each key in a URL's query, since mcprt refuses a key that is written out there.
func (t *translator) withoutKeys(address string) string {
	base, query, hasQuery := strings.Cut(address, "?")
	if !hasQuery || strings.Count(query, "&") > 100 {
		return address
	}
	pairs := strings.Split(query, "&")
	isRefused := func(pair string) bool {
		return (&config.Draft{Server: config.Server{Name: "x", URL: "https://a.example/?" + pair}}).Check(nil) != nil
	}
	for i, pair := range pairs {
		if name, value, _ := strings.Cut(pair, "="); value != "" && !strings.Contains(value, "${") && isRefused(name+"=1") {
			pairs[i] = name + "=" + t.standIn("the value of "+name+" in its url", name, input{password: true})
		}
	}
	return base + "?" + strings.Join(pairs, "&")
}

// signIn carries over an OAuth client's registration. It never copies a token.
func (t *translator) signIn() {
	d := &t.draft
	d.Client.Scopes = scopes(t.from)
	keys := []string{"oauth", "auth", "oauthclient"}
	if t.client == cline { // its "oauth" is the state of a login
		state := object(t.from.raw("oauth"))
		d.OAuth, keys = state.Get("tokens") != nil || string(state.Get("authorizationRequired")) == "true", keys[1:]
	}
	for _, key := range keys {
		value := t.from.peek(key)
		if text, _ := scalar(value); text != "true" && text != "oauth" && !rawjson.IsObject(value) {
			continue
		}
		f := newFields(t.from.raw(key))
		if !f.bool("enabled", true) {
			continue
		}
		d.OAuth = true
		d.Client.ID, d.Client.Secret = t.text(f.text("clientid")), auth.NewSecret(t.text(f.text("clientsecret")))
		if own := scopes(f); own != nil {
			d.Client.Scopes = own
		}
		if port := f.text("callbackport"); t.client == opencode && d.Client.ID+port != "" { // a client is registered with this address
			d.Client.RedirectURL = "http://127.0.0.1:" + cmp.Or(port, "19876") + "/mcp/oauth/callback"
		} else if port != "" {
			d.Client.RedirectURL = "http://localhost:" + port + "/callback"
		}
		d.Client.RedirectURL = cmp.Or(t.text(f.text("redirecturi", "redirecturl")), d.Client.RedirectURL)
		for _, member := range f.unread() {
			f.wrong = append(f.wrong, member.Name)
		}
		for _, name := range f.wrong {
			t.note("not carried over: %s", quote(key+"."+name))
		}
	}
	d.OAuth = d.OAuth || len(d.Client.Scopes) > 0
	if d.OAuth && d.HasAuthorizationHeader() {
		d.OAuth, d.Client = false, config.Client{}
		t.note("not carried over: its OAuth settings, since it has an Authorization header")
	}
	if d.Client.ID != "" && d.Client.Secret.IsZero() {
		t.note("if that OAuth client has a secret, add client_secret: it was not in the file")
	}
}

// scopes reads a list, or one text with spaces in it.
func scopes(f *fields) []string {
	list, _ := get(f, func(value json.RawMessage) ([]string, bool) {
		if text, ok := scalar(value); ok {
			return strings.Fields(text), true
		}
		return scalars(value)
	}, "scopes", "scope")
	return list
}

// labels are keys that change nothing about a server.
var labels = strings.Fields("name version gallery icon iconpath comment $comment // source metadata remoteconfigured $typename")

// offByDefault are keys that change nothing while they are false.
var offByDefault = strings.Fields("trust sandboxenabled autoapprove alwaysallow oauth auth remote")

// leftovers reports every key that has not been read.
func (t *translator) leftovers() {
	var lost []string
	for _, member := range t.from.unread() {
		switch key := fold(member.Name); {
		case mayRestrict(key, member.Value):
			t.disable("%s may restrict it, and mcprt cannot carry that over", quote(member.Name))
		case slices.Contains(labels, key), string(member.Value) == "false" && slices.Contains(offByDefault, key):
		case !isEmpty(member.Value) || string(member.Value) == "false":
			lost = append(lost, quote(member.Name))
		}
	}
	if len(lost) > 0 {
		t.note("not carried over: %s", strings.Join(lost, ", "))
	}
}

// check skips what mcprt would refuse, now or when it connects.
func (t *translator) check() {
	if t.skipped != "" {
		return
	}
	trial := t.draft
	trial.Name = "x"
	err := trial.Check(nil)
	if sample := withDefaults(trial.URL); err == nil && strings.Contains(sample, "://") {
		trial.URL = sample
		if u, err := url.Parse(sample); err == nil { // a credential from a variable is allowed, and its sample would not be
			u.User, u.RawQuery = nil, ""
			trial.URL = u.String()
		}
		err = trial.Check(nil)
	}
	if err != nil {
		problem := err.Error()
		if mistake, ok := errors.AsType[*config.Mistake](err); ok {
			problem = mistake.InEntry()
		}
		t.fail("%s; %s", problem, fault.From(err, fault.Config).Hint())
	}
}
