package credential

import (
	"path"
	"strings"
	"unicode"

	"github.com/mcprt/mcprt/internal/text/wordlist"
)

// passwordFlag returns the short flag that gives a well-known program its password, or "".
// A trailing * says that the password can only be joined to the flag, and "@" that the
// program takes user/password@database.
func passwordFlag(program string) string {
	name := strings.TrimSuffix(path.Base(strings.ReplaceAll(program, `\`, "/")), ".exe")
	switch {
	case wordlist.Has("mysql mysqldump mysqladmin mysqlimport mysqlshow mysqlcheck mysqlsh mariadb mariadb-dump mariadb-admin", name):
		return "-p*"
	case wordlist.Has("sshpass mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell", name):
		return "-p"
	case wordlist.Has("redis-cli valkey-cli keydb-cli redis-benchmark", name):
		return "-a"
	case wordlist.Has("sqlcmd bcp osql tsql mosquitto_pub mosquitto_sub ipmitool", name): //nolint:misspell // these are programs' names
		return "-P"
	case wordlist.Has("sqlplus sqlldr rman expdp impdp", name):
		return "@"
	}
	return ""
}

// commandPasswords finds the passwords in each word of a command that no long name marks.
// A short flag means something else to every program. It marks a password after a program
// that is known to take one there, and otherwise only a value that looks like a password.
func commandPasswords(words []string) [][]Match {
	matches, known := make([][]Match, len(words)), ""
	for i, word := range words {
		flag, value, joined := "", word, false
		switch name, rest, hasValue := strings.Cut(word, "="); {
		case strings.HasPrefix(word, "--") && hasValue:
			flag, value = name, rest
		case len(word) > len("-x") && word[0] == '-':
			flag, value, joined = word[:2], strings.TrimPrefix(word[2:], "="), true
		case i > 0 && strings.HasPrefix(words[i-1], "-") && !strings.Contains(words[i-1], "=") && !strings.HasPrefix(word, "-"):
			flag = words[i-1]
		}
		user, password, isPair := strings.Cut(value, ":")
		isUserFlag := wordlist.Has("-u -U", flag) || strings.HasPrefix(flag, "--") && strings.HasSuffix(flag, "-user")
		var found []Match
		switch {
		case value == "" || strings.HasPrefix(value, "$") && !joined && strings.ToUpper(value) == value: // the shell's variable
		case isUserFlag && isPair && joinsOnly(user, `_-.@\`) && user != "" && !isNumber(user) && !strings.HasPrefix(password, "//"): // not a uid and a gid
			found = shift(whole("password", password), len(user)+1)
		case flag != "" && (known == flag || known == flag+"*" && joined) && !isPorts(value):
			found = whole(flag, value)
		case known == "@":
			found = oracleLogin(value)
		case (wordlist.Has("-p -P", flag) || wordlist.Has("-a -k", flag) && !joined) && looksLikePassword(value),
			wordlist.Has("-p -k", flag) && !joined && (isWordAndNumber(value) || saysSecret(value) && joinsOnly(value, "_-")):
			found = []Match{{End: len(value), Secret: value, Guessed: true}}
		}
		matches[i] = shift(found, len(word)-len(value))
		switch next := passwordFlag(word); {
		case wordlist.Has("; && || |", word), found != nil && !isUserFlag: // sshpass goes on to ssh, whose -p is a port
			known = ""
		case next != "" && len(flag) <= len("-x"): // and not as in --driver mysql
			known = next
		}
	}
	return matches
}

// isPorts reports whether text is like 3306:3306.
func isPorts(text string) bool {
	return strings.Contains(text, ":") && strings.Trim(text, digits+":.") == ""
}

// looksLikePassword is true of Zk3x9Qw2, pa$$word and Summer2024. It is false of the
// ports, paths, packages, profiles and patterns that the same flags often take.
func looksLikePassword(text string) bool {
	if len(text) < MinLength || strings.ContainsAny(text, `/\:.,= {`) || !strings.ContainsFunc(text, unicode.IsLetter) {
		return false
	}
	hasDigit := strings.ContainsAny(text, digits)
	return isGenerated(text) || strings.ContainsAny(text, "!#$%&^") || hasDigit && !isOneCase(text) && joinsOnly(text, "@*+?")
}

// oracleLogin finds the password in user/password@database, where that cannot be owner/repo@branch.
func oracleLogin(text string) []Match {
	user, rest, _ := strings.Cut(text, "/")
	if at := strings.LastIndex(rest, "@"); at > 0 && user != "" && joinsOnly(user, "_#$") {
		return shift(whole("password", rest[:at]), len(user)+1)
	}
	return nil
}

// inShellLine is commandPasswords for a command that is one text.
func inShellLine(text string) (matches []Match) {
	if !strings.Contains(text, " ") {
		return nil
	}
	places := shellWordPattern().FindAllStringIndex(text, -1)
	words := make([]string, len(places))
	for i, at := range places {
		words[i] = text[at[0]:at[1]]
		if quote := strings.IndexAny(words[i], `"'`); quote >= 0 && quote < len(words[i])-1 && words[i][quote] == text[at[1]-1] {
			words[i] = words[i][:quote] + words[i][quote+1:len(words[i])-1]
			at[0]++ // a password follows the opening quote
		}
	}
	for i, found := range commandPasswords(words) {
		matches = append(matches, shift(found, places[i][0])...)
	}
	return matches
}
