package rules

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/target"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// A scalar is a JSON string, number or boolean. Equal values are equal scalars. Any other value is the zero scalar.
type scalar struct {
	kind   byte // '"', '0', 't' or 'f'
	text   string
	number number
}

func parseScalar(data []byte) scalar {
	switch data[0] {
	case '"':
		return scalar{kind: '"', text: rawjson.Text(data)}
	case 't', 'f':
		return scalar{kind: data[0]}
	case '{', '[', 'n':
		return scalar{}
	}
	if n, ok := parseNumber(string(data)); ok {
		return scalar{kind: '0', number: n}
	}
	return scalar{}
}

// A value is an argument, or a member of a list. It is parsed once, however many rules judge it.
type value struct {
	scalar
	isLine              lazy[bool]
	path                lazy[target.Path]
	urlHosts, mailHosts lazy[[]target.Host]
}

type lazy[T any] struct {
	value T
	known bool
}

func (l *lazy[T]) of(text string, parse func(string) T) T {
	if !l.known {
		l.value, l.known = parse(text), true
	}
	return l.value
}

// A test is one key of a condition.
type test struct {
	passes func(*value) bool
	want   string // it completes "the argument must be"
}

// CheckCondition returns the first mistake in the condition on an argument, and the key that has it or "".
func CheckCondition(argument string, c policies.Condition) (key string, err error) {
	if slices.Contains(splitArgument(argument), "") {
		return "", mistake("the argument's name has an empty part", `write a name such as path or body.to, with \. for a dot within a key`)
	}
	_, key, err = compileCondition(c, target.Remote)
	return key, err
}

func mistake(problem, fix string) error {
	return fault.New(fault.Config, "%s", problem).WithHint("%s", fix)
}

func compileCondition(c policies.Condition, space target.Space) (tests []test, key string, err error) {
	for _, part := range []struct {
		key            string
		isSet, isEmpty bool
		compile        func() (test, error)
	}{
		{"one_of", c.OneOf != nil, len(c.OneOf) == 0, func() (test, error) { return oneOf(c.OneOf) }},
		{"min", c.Min != "", false, func() (test, error) { return bound(c.Min, -1, "at least") }},
		{"max", c.Max != "", false, func() (test, error) { return bound(c.Max, 1, "at most") }},
		{"matches", c.Matches != nil, len(c.Matches) == 0, func() (test, error) { return matches(c.Matches) }},
		{"hosts", c.Hosts != nil, len(c.Hosts) == 0, func() (test, error) { return hosts(c.Hosts) }},
		{"domains", c.Domains != nil, len(c.Domains) == 0, func() (test, error) { return domains(c.Domains) }},
		{"under", c.Under != nil, len(c.Under) == 0, func() (test, error) { return under(c.Under, space) }},
	} {
		if !part.isSet {
			continue
		} else if part.isEmpty {
			return nil, part.key, mistake("the list is empty, so no value could pass", "list what is allowed")
		}
		t, err := part.compile()
		if err != nil {
			return nil, part.key, err
		}
		tests = append(tests, t)
	}
	if len(tests) == 0 {
		return nil, "", mistake("has no condition", "add under, one_of, matches, hosts, domains, min or max")
	}
	least, hasMin := parseNumber(string(c.Min))
	greatest, hasMax := parseNumber(string(c.Max))
	if hasMin && hasMax && least.compare(&greatest) > 0 {
		return nil, "min", mistake("is above max, so no value could pass", "swap the two")
	}
	return tests, "", nil
}

func oneOf(choices []any) (test, error) {
	var allowed []scalar
	var written []string
	for _, choice := range choices {
		data, err := rawjson.Marshal(choice)
		if err != nil || parseScalar(data).kind == 0 || strings.ContainsRune(rawjson.Text(data), utf8.RuneError) {
			return test{}, mistake("holds what is not a text, a number, true or false", `write a list such as ["main", 5, true]`)
		}
		allowed, written = append(allowed, parseScalar(data)), append(written, string(data))
	}
	return test{func(v *value) bool { return slices.Contains(allowed, v.scalar) }, strings.Join(written, " or ")}, nil
}

// bound refuses the numbers that compare to the limit as beyond says.
func bound(written json.Number, beyond int, want string) (test, error) {
	limit, ok := parseNumber(string(written))
	if !ok || !json.Valid([]byte(written)) || strings.TrimSpace(string(written)) != string(written) {
		return test{}, mistake("not a number", "write a number, such as 100 or 0.5")
	}
	return test{func(v *value) bool { return v.kind == '0' && v.number.compare(&limit) != beyond }, "a number, " + want + " " + string(written)}, nil
}

func matches(patterns []string) (test, error) {
	var matchers []func(string) bool
	for _, pattern := range patterns {
		if err := CheckPattern(pattern); err != nil {
			return test{}, err
		}
		if strings.HasPrefix(pattern, "^") || strings.HasSuffix(pattern, "$") && !strings.HasSuffix(pattern, `\$`) {
			return test{}, mistake(strconv.Quote(pattern)+" looks like a regular expression",
				`write a pattern for the whole value, such as "release/*"; for the character ^ or $, put a backslash before it`)
		}
		matchers = append(matchers, matcher(pattern))
	}
	return test{func(v *value) bool {
		return v.kind == '"' && v.isLine.of(v.text, target.IsOneLine) &&
			slices.ContainsFunc(matchers, func(matches func(string) bool) bool { return matches(v.text) })
	}, "one line of text that matches " + choices(patterns)}, nil
}

// matcher is [match] for one pattern, with a short way for the patterns that most rules have.
func matcher(pattern string) func(string) bool {
	prefix, suffix, hasStar := strings.Cut(pattern, "*")
	if !hasStar || strings.ContainsAny(pattern, `?[\`) || strings.Contains(suffix, "*") {
		return func(text string) bool { return match(pattern, text) }
	}
	return func(text string) bool {
		rest, ok := strings.CutPrefix(text, prefix)
		return ok && strings.HasSuffix(rest, suffix)
	}
}

func hosts(written []string) (test, error) {
	patterns, err := hostPatterns(written, true, `write it without a scheme or a path, such as "example.com", "*.example.com" or "localhost:8080"`)
	return test{
		func(v *value) bool { return target.AllMatch(v.urlHosts.of(v.text, target.URLHosts), patterns) },
		"a plainly written http or https URL at " + choices(written),
	}, err
}

func domains(written []string) (test, error) {
	patterns, err := hostPatterns(written, false, `write what follows the @, such as "example.com" or "*.example.com"`)
	return test{
		func(v *value) bool { return target.AllMatch(v.mailHosts.of(v.text, target.MailHosts), patterns) },
		"a plainly written mail address at " + choices(written),
	}, err
}

func hostPatterns(written []string, withPorts bool, fix string) (patterns []target.HostPattern, err error) {
	for i, text := range written {
		pattern, ok := target.ParseHostPattern(text)
		if !ok || pattern.HasPort() && !withPorts { // it is not quoted, since a pasted URL may hold a key
			return nil, mistake("item "+strconv.Itoa(i+1)+" is not the name of a host", fix)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

func under(written []string, space target.Space) (test, error) {
	var folders []target.Folder
	for _, text := range written {
		folder, ok := target.ParseFolder(text, space)
		if !ok {
			return test{}, mistake(strconv.Quote(text)+" is not a plain path", `write a folder without "..", such as "~/out" or "${workdir}/build"`)
		}
		folders = append(folders, folder)
	}
	want := "a path under " + choices(written) + `, without ".."`
	if space == target.Disk && !slices.ContainsFunc(folders, func(f target.Folder) bool { return !f.IsAbsolute() }) {
		want = "an absolute path under " + choices(written) + `, without ".." or a link that leads out`
	}
	parse := func(text string) target.Path { return target.ParsePath(text, space) }
	return test{func(v *value) bool { return v.path.of(v.text, parse).IsUnder(folders) }, want}, nil
}

func choices(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = strconv.Quote(text)
	}
	return strings.Join(quoted, " or ")
}
