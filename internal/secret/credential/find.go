package credential

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/text/wordlist"
)

// A Match is a credential in a text.
type Match struct {
	// Start and End say where it is written.
	Start, End int
	// Secret is its value, or a part or a decoding of the value that a server may print alone.
	Secret string
	// Names are the names that label it, outermost first: a variable, a header, a flag or
	// a parameter. The password in a URL has the name "password".
	Names []string
	// Guessed is true if no name marks it, so that it may as well be an id.
	Guessed bool
}

// A Finder finds credentials. The zero Finder is ready to use.
type Finder struct {
	// Listed are further names whose values are credentials, whatever they look like.
	Listed []string
}

// HasName reports whether list holds name, whatever its case and any leading hyphens.
func HasName(list []string, name string) bool {
	return slices.ContainsFunc(list, func(listed string) bool {
		return strings.EqualFold(strings.TrimLeft(listed, "-"), strings.TrimLeft(name, "-"))
	})
}

func (f Finder) is(name, value string) bool { return HasName(f.Listed, name) || Is(name, value) }

// Value returns the credentials in the value of a variable, a header or a flag.
func (f Finder) Value(name, value string) []Match {
	matches := f.Text(value)
	if len(matches) == 0 && oracleNamePattern().MatchString(name) {
		matches = oracleLogin(value)
	}
	for i := range matches {
		matches[i].Names = append([]string{name}, matches[i].Names...)
	}
	if f.is(name, value) {
		matches = append(whole(name, value), matches...)
	}
	return matches
}

// Args returns the credentials in each word of a command line, which starts with the program.
func (f Finder) Args(args []string) [][]Match {
	matches := commandPasswords(args)
	for i, arg := range args {
		flag := ""
		if i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.ContainsAny(args[i-1], "= ") && !strings.HasPrefix(arg, "--") {
			flag = args[i-1]
		}
		value := arg
		if name, rest, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(name, "-") && !strings.Contains(name, " ") && !f.is(flag, arg) {
			flag, value = name, rest
		}
		if found := shift(f.flagValue(flag, value), len(arg)-len(value)); len(matches[i]) == 0 || matches[i][0].Guessed && len(found) > 0 && !found[0].Guessed {
			matches[i] = found
		}
	}
	return matches
}

// flagValue searches the value of a flag, which is "" for a bare argument.
func (f Finder) flagValue(flag, value string) []Match {
	at := strings.IndexAny(value, "=:")
	switch {
	case len(value) == 2 && value[0] == '-', strings.HasPrefix(flag, "--no-"): // the flag takes no value
		return f.Text(value)
	case at > 0 && wordlist.Has("-e --env -H --header --headers", flag) && joinsOnly(value[:at], "_-."):
		rest := strings.TrimLeft(value[at+1:], " ")
		return shift(f.Value(value[:at], rest), len(value)-len(rest))
	case len(flag) > len("-x") || flag != "" && f.is(flag, value):
		return f.Value(flag, value)
	}
	matches := f.Text(value)
	if len(matches) == 0 && LooksRandom(value) && joinsOnly(value, "_-") {
		matches = append(matches, Match{End: len(value), Secret: value, Guessed: true})
	}
	return matches
}

// Text returns the credentials in a URL, a connection string, JSON or a shell command.
func (f Finder) Text(text string) []Match {
	if !strings.ContainsAny(text, "=:@ ") && !hasTokenPrefix(text) {
		return nil
	}
	matches := passwords(text)
	matches = append(matches, f.pairs(text, matches)...)
	matches = append(matches, outside(matches, inShellLine(text))...)
	matches = append(matches, outside(matches, f.inEscapedJSON(text))...)
	for _, at := range wordPattern().FindAllStringIndex(text, -1) {
		word, before := text[at[0]:at[1]], text[:at[0]]
		switch {
		case covers(matches, at[0]) || strings.HasSuffix(before, "${"):
		case hasTokenPrefix(word):
			if strings.HasPrefix(word, "eyJ") { // a JWT has three parts
				word = dottedPattern().FindString(text[at[0]:])
			}
			matches = append(matches, Match{Start: at[0], End: at[0] + len(word), Secret: word})
		case LooksRandom(word) && urlPathPattern().MatchString(before):
			matches = append(matches, Match{Start: at[0], End: at[1], Secret: word, Guessed: true})
		}
	}
	return matches
}

// inEscapedJSON searches JSON that is written within a JSON string, at any depth.
func (f Finder) inEscapedJSON(text string) []Match {
	if !strings.Contains(text, `\"`) {
		return nil
	}
	var plain []byte
	var offsets []int // of each byte of plain in text
	for i := 0; i < len(text); i++ {
		offsets = append(offsets, i)
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(`"\/`, text[i+1]) >= 0 {
			i++
		}
		plain = append(plain, text[i])
	}
	offsets = append(offsets, len(text))
	matches := f.Text(string(plain))
	for i, m := range matches {
		matches[i].Start, matches[i].End = offsets[m.Start], offsets[m.End]
	}
	return matches
}

// outside returns the matches in found that do not start within a known match.
func outside(known, found []Match) []Match {
	return slices.DeleteFunc(found, func(m Match) bool { return covers(known, m.Start) })
}

// passwords finds the passwords before the @ of an address.
func passwords(text string) (matches []Match) {
	if !strings.Contains(text, "@") {
		return nil
	}
	for _, address := range addressPatterns {
		for _, at := range address().FindAllStringSubmatchIndex(text, -1) {
			user, start, end := text[at[2]:at[3]], at[4], at[5]
			if (start == end || text[start:end] == "x-oauth-basic") && !isWordy(user) { // a token takes the user's place
				start, end = at[2], at[3]
			}
			if start < end && !covers(matches, start) && !notPasswordPattern().MatchString(text[start:end]) {
				matches = append(matches, shift(decoded("password", text[start:end], url.PathUnescape), start)...)
			}
		}
	}
	return matches
}

// pairs finds NAME=x, "name": "x", Name: x and --name x, outside the known matches.
func (f Finder) pairs(text string, known []Match) (matches []Match) {
	for _, at := range namePattern().FindAllStringSubmatchIndex(text, -1) {
		name, before := text[max(at[2], at[6]):max(at[3], at[7])], text[:at[0]]
		separator := " "
		if at[4] >= 0 {
			separator = text[at[4]:at[5]]
		}
		inAddress := slices.ContainsFunc(known, func(m Match) bool { return m.Start == at[1] })
		isHeader := separator != ":" || 'A' <= name[0] && name[0] <= 'Z' // and not an image's tag or a host's port
		if inAddress || !isHeader || covers(known, at[0]) || covers(matches, at[0]) || strings.HasSuffix(before, "${") || strings.HasSuffix(before, "${env:") {
			continue
		}
		start, end, decode := valueAt(text, at[0], at[1], separator)
		value := text[start:end]
		if f.is(name, value) {
			matches = append(matches, shift(decoded(name, value, decode), start)...)
		} else if inner, err := decode(value); err == nil && inner != value && len(f.Text(value)) == 0 {
			for _, m := range f.Text(inner) {
				m.Start, m.End = start, end
				matches = append(matches, m)
			}
		}
	}
	return matches
}

// valueAt returns the bounds of the value that follows a name, and how to undo its escapes.
func valueAt(text string, name, start int, separator string) (_, end int, decode func(string) (string, error)) {
	rest := text[start:]
	if at := quotedPattern().FindStringSubmatchIndex(rest); at != nil {
		from, to := max(at[2], at[4], at[6]), max(at[3], at[5], at[7])
		return start + from, start + to, func(value string) (plain string, _ error) {
			if rest[0] == '{' {
				return strings.ReplaceAll(value, "}}", "}"), nil
			}
			if json.Unmarshal([]byte(`"`+value+`"`), &plain) == nil {
				return plain, nil
			}
			return strings.NewReplacer(`\'`, `'`, `''`, `'`, `""`, `"`, `\\`, `\`).Replace(value), nil
		}
	}
	ending, decode := wordEndPattern(), url.PathUnescape
	switch before := text[max(0, name-1):name]; {
	case before == "?" || before == "&":
		ending, decode = parameterEndPattern(), url.QueryUnescape
	case strings.Contains(separator, "=") && semicolonsPattern().MatchString(text):
		ending = fieldEndPattern()
	case strings.HasPrefix(separator, `"`):
		ending = literalEndPattern()
	}
	scheme := len(schemePattern().FindString(rest))
	return start, start + scheme + ending.FindStringIndex(rest[scheme:])[0], decode
}

// decoded calls whole for a value, and again for the value with its escapes undone.
func decoded(name, value string, decode func(string) (string, error)) []Match {
	matches := whole(name, value)
	if plain, err := decode(value); err == nil && plain != value {
		for _, m := range whole(name, plain) {
			m.End = len(value)
			matches = append(matches, m)
		}
	}
	return matches
}

// whole returns the matches for a value that is a credential.
func whole(name, value string) (matches []Match) {
	add := func(secret string) {
		secret = strings.TrimSpace(secret)
		if secret != "" {
			matches = append(matches, Match{End: len(value), Secret: secret, Names: []string{name}})
		}
	}
	token, scheme := value, ""
	if strings.Contains(value, " ") {
		scheme = schemePattern().FindString(value + " ")
		token = value[min(len(scheme), len(value)):]
	}
	add(token)
	lower := strings.ToLower(name)
	switch words := strings.Fields(token); {
	case strings.HasPrefix(token, "{"): // its members are searched by their names
	case strings.Contains(token, "\n"): // a child's stderr is scrubbed line by line
		for line := range strings.Lines(token) {
			if !strings.HasPrefix(line, "-----") && !IsPlain(strings.TrimSpace(line)) {
				add(line)
			}
		}
	case strings.EqualFold(strings.TrimSpace(scheme), "basic"):
		if pair, err := base64.StdEncoding.DecodeString(token); err == nil {
			_, password, _ := strings.Cut(string(pair), ":")
			add(password)
		}
	case strings.HasSuffix(lower, "cookie"):
		for cookie := range strings.SplitSeq(token, ";") {
			if _, content, _ := strings.Cut(cookie, "="); !MayBeName(content) {
				add(content)
			}
		}
	case len(words) == 2 && !IsPlain(words[1]): // after a scheme of the service's own
		add(words[1])
	case endsAmong(lower, "auth credentials"): // user:password, or user/password
		if at := strings.IndexAny(token, ":/"); at > 0 && (token[at] == ':' || MayBeName(token[:at]) && strings.Count(token, "/") == 1) {
			add(token[at+1:])
		}
	}
	return matches
}

func shift(matches []Match, by int) []Match {
	for i := range matches {
		matches[i].Start += by
		matches[i].End += by
	}
	return matches
}

func covers(matches []Match, offset int) bool {
	return slices.ContainsFunc(matches, func(m Match) bool { return m.Start <= offset && offset < m.End })
}

// pattern compiles an expression on demand, since few commands need any.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var (
	// Each of addressPatterns has the user and the password as its groups.
	addressPatterns = []func() *regexp.Regexp{
		pattern(`://([^\s:/"?#]*)(?::([^\s"/?]*|[^\s"@]*))?@`),
		pattern(`jdbc:oracle:\w+:(\w+)/([^\s@]+)@`),
		pattern(`(?:^|[\s="'])([\w#$]+)/"?([^\s"]+)"?@(?://|\(|tcps?://|[\w.-]+:\d{2,5}(?:[/:\s"']|$))`), // as in Oracle's scott/tiger@db:1521/orcl
		pattern(`(?:^|[\s="'])([\w.-]+):(\S+)@(?:tcp\d?\(|unix\(|/|[A-Za-z][\w.-]*(?:/|:\d+(?:/|$)))`),   // with no scheme, as in Go's MySQL driver
	}
	notPasswordPattern  = pattern(`^(?:\d+[/?]|//|oracle:)`) // a port, or the rest of a scheme
	namePattern         = pattern(`([\w.-]+)(["']? *[=:] *)|(--[\w-]+) +`)
	quotedPattern       = pattern(`^(?:"((?:[^"\\]|\\.|"")*)|'((?:[^'\\]|\\.|'')*)|\{((?:[^}"]|\}\})(?:[^}]|\}\})*)\})`)
	schemePattern       = pattern(`^(?i:bearer|basic|token) +`)
	wordPattern         = pattern(`[\w+-]{11,}`)
	dottedPattern       = pattern(`^[\w+.-]+`)
	urlPathPattern      = pattern(`https?://[^\s?"]*/$`)
	semicolonsPattern   = pattern(`=[^;]*; *\w[\w ]*=`)
	wordEndPattern      = pattern(`\\+"|[\s"']|[,&]\w+=|;(?:\s|$)|$`)
	parameterEndPattern = pattern(`\\+"|[&#\s"']|$`)
	fieldEndPattern     = pattern(`;|\\*"|$`)
	shellWordPattern    = pattern(`(?:"[^"]*"|'[^']*'|[^\s"';])+|;`)
	oracleNamePattern   = pattern(`(?i)oracle|dsn|conn|(?:db|database)[_-]?ur[il]`)
	emailPattern        = pattern(`^(?:[^<>]+ <)?[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}>?$`)
	hostPattern         = pattern(`^(?:[a-z\d-]+\.)+[a-z]{2,8}(?::\d+)?$`)
	coinPattern         = pattern(`^(?:0x[[:xdigit:]]{40}|[A-Z]{3,5})$`) // a contract's address, or a ticker
	literalEndPattern   = pattern(`[\s,{}\[\]]|$`)
)
