// Package credential tells credentials from settings, and finds them in variables,
// headers, arguments, URLs and connection strings. Scrubbing and masking both go by it.
package credential

import (
	"slices"
	"strings"
	"unicode"

	"github.com/mcprt/mcprt/internal/text/wordlist"
)

// A likelihood is how strongly a name suggests that its value is a credential.
type likelihood int

const (
	unrelated likelihood = iota
	possible             // PRIMARY_KEY, TOKEN_LIMIT: only if the value is generated
	ambiguous            // STRIPE_KEY, JIRA_KEY: unless the value is a short name or a label
	probable             // NEO4J_AUTH, API_TOKEN_WORK: unless the value is a short name
	qualified            // DB_PASSWORD_READONLY: unless the value is a short number
	certain              // PGPASSWORD, GITHUB_TOKEN: unless the value is a switch or a path
)

func endsAmong(word, list string) bool {
	return slices.ContainsFunc(strings.Fields(list), func(end string) bool { return strings.HasSuffix(word, end) })
}

const (
	// passwordEndings may close a longer word, as in PGPASSWORD.
	passwordEndings = "password passwd passphrase passcode secret mnemonic seedphrase recoveryphrase secretphrase seedwords otpseed mfaseed 2faseed walletseed"
	passwordWords   = "pass pwd pw pat credential credentials creds authorization bearer cookie jwt"
	// shortEndings are split from a longer word, as in OPENAIKEY, unless that is one of ordinaryWords.
	shortEndings  = "key pass pwd pw"
	ordinaryWords = "monkey donkey turkey turnkey hockey jockey whiskey hotkey bypass compass overpass underpass surpass multipass lowpass highpass bandpass askpass oldpwd"
	// secretKeys, idKeys and settingKeys are the words before "key" that say which kind it is.
	// The value of an id key may be generated, and is still no credential.
	secretKeys = "api access secret private signing encryption master license admin account auth subscription consumer jwt hmac"
	idKeys     = "public pub publishable idempotency id project sort partition cache foreign row space issue epic ticket object blob file item " +
		"index range shard lookup order board queue flag feature date message entity record document translation"
	settingKeys = "primary routing s3 group hash team tenant config context state bucket"
	// settingTokens are the words before "token" that make it a unit of text or money, or a cursor.
	settingTokens = "page next continuation stop eos bos pad per base quote native default gas fee input output"
	// switches begin the name of a setting, as in REQUIRE_PASSWORD.
	switches = "max min use no enable disable require allow skip show hide ask prompt"
	// locators end the name of a setting that says where or which a credential is. Its value may be generated.
	locators = "file path dir url uri endpoint host domain name prefix suffix audience issuer version command arn address contract mint fingerprint"
	// descriptions end the name of a setting about a credential, or say whose credential it is, as in API_KEY_USER.
	descriptions = "mode type method provider field param env var limit length size count ttl timeout expiry lifetime scope scopes region " +
		"user username email algorithm policy store backend stdin enabled required tenant realm encoding encoder hasher strength complexity model server"
	// variants may follow the name of a credential, as in API_KEY_PROD.
	variants = "prod production staging dev test live old new value v2 b64 base64"
)

// nameWords splits a name into lower-case words, at punctuation and in camelCase.
func nameWords(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), isPunctuation)
}

func isPunctuation(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// splitEndings parts a word such as openaikey in two, and joins a pair such as seed phrase.
func splitEndings(words []string) (split []string) {
	for _, word := range words {
		if bare := strings.TrimRight(word, digits); len(bare) > 1 && word != "base64" { // KEY2, but not S3 or V2
			word = bare
		}
		if last := len(split) - 1; last >= 0 && wordlist.Has("phrase seed words", word) && endsAmong(split[last]+word, passwordEndings) {
			split[last] += word
			continue
		}
		for ending := range strings.FieldsSeq(shortEndings) {
			if start, ok := strings.CutSuffix(word, ending); ok && start != "" && !endsAmong(word, ordinaryWords) {
				split, word = append(split, start), ending
			}
		}
		split = append(split, word)
	}
	return split
}

func weigh(name string) likelihood { return weighWords(splitEndings(nameWords(name))) }

// weighWords goes by the last word of a name, which says what the thing is.
func weighWords(words []string) likelihood {
	for len(words) > 1 && (wordlist.Has(variants, words[len(words)-1]) || isNumber(words[len(words)-1])) {
		words = words[:len(words)-1]
	}
	if len(words) == 0 {
		return unrelated
	}
	rest, last, before := words[:len(words)-1], words[len(words)-1], ""
	if len(rest) > 0 {
		before = rest[len(rest)-1]
	}
	isLongPassword := func(word string) bool { return endsAmong(word, passwordEndings) }
	isPassword := func(word string) bool { return isLongPassword(word) || wordlist.Has(passwordWords, word) }
	related := slices.ContainsFunc(words, func(word string) bool {
		return isPassword(word) || strings.HasSuffix(word, "token") || wordlist.Has("key keys auth tokens secrets", word)
	})
	switch {
	case wordlist.Has("sig signature session seed salt pepper", last) || before == "" && last == "code":
		return possible
	case !related, wordlist.Has(locators, last), last == "key" && wordlist.Has(idKeys, before), last == "vault" && before == "key":
		return unrelated
	case last == "id" && before != "secret": // Vault's secret id is a password
		return unrelated
	case wordlist.Has(descriptions, last):
		if before == "auth" { // AUTH_TENANT may be an id
			return unrelated
		}
		return min(possible, weighWords(rest))
	case wordlist.Has(switches, words[0]), last == "header", last == "key" && wordlist.Has(settingKeys, before), last == "token" && wordlist.Has(settingTokens, before):
		return possible
	case isPassword(last), strings.HasSuffix(last, "token"), last == "key" && endsAmong(before, secretKeys), last == "auth" && before == "x":
		return certain
	case slices.Contains(words, "password"):
		return qualified
	case last == "auth", before == "token" && len(words) > 2, slices.ContainsFunc(words, isLongPassword):
		return probable
	case last == "key", before == "key" && weighWords(rest) == certain: // as in API_KEY_WORK
		return ambiguous
	}
	return possible
}

// IsName reports whether a name, whatever its value, is more likely a credential's than a setting's.
func IsName(name string) bool { return weigh(name) >= ambiguous }

// Is reports whether value, as a whole, is a credential under that name.
func Is(name, value string) bool {
	likely, lower := weigh(name), strings.ToLower(name)
	if scheme, token, _ := strings.Cut(value, " "); token != "" && !strings.Contains(token, " ") &&
		(strings.EqualFold(scheme, "bearer") || likely != unrelated && wordlist.Has("basic token", strings.ToLower(scheme))) {
		return true
	}
	if strings.Contains(value, "://") && !strings.HasPrefix(value, "{") && likely < qualified {
		return strings.Contains(lower, "webhook") && slices.ContainsFunc(strings.Split(value, "/"), LooksRandom)
	}
	if likely == unrelated || wordlist.Has("true false yes no on off none null 0 1", strings.ToLower(value)) ||
		strings.Contains(lower, "token") && coinPattern().MatchString(value) {
		return false
	}
	if strings.HasSuffix(lower, "key") && strings.ContainsAny(value, "/@") && isLabel(value) { // it says whose key, or in which file
		return false
	}
	// A password may start with a slash. PWD is the shell's folder.
	mayBePassword := endsAmong(lower, "password passwd pass passphrase pw") ||
		likely >= qualified && name != "PWD" && strings.LastIndex(value, "/") == 0 && !strings.Contains(value, ".")
	if isPath(value) && !mayBePassword {
		return false
	}
	switch likely {
	case possible:
		return (isGenerated(value) || looksLikePassword(value) && !joinsOnly(value, "_-#")) && !hostPattern().MatchString(value)
	case ambiguous:
		return !isShortName(value) && !isLabel(value)
	case probable:
		isPair := strings.Contains(value, ":") && strings.HasSuffix(lower, "auth") // of a user and a password
		return isPair || !isShortName(value)
	case qualified:
		return !isNumber(value) || !isShortName(value)
	}
	return true
}
