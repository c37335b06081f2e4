package credential

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/mcprt/mcprt/internal/text/wordlist"
)

const (
	digits = "0123456789"
	// MinLength is the length below which any text may turn up by chance.
	MinLength = 8
	// longWord is the length from which letters or digits are taken to be generated.
	// The app passwords of some mail services are this many letters.
	longWord = 16
)

// IsPlain reports whether a secret is a word, a short number or under 8 bytes, so
// that ordinary data may hold the same text.
func IsPlain(secret string) bool {
	return len(secret) < MinLength || isWord(secret) && !isGenerated(secret) || isNumber(secret) && len(secret) < longWord
}

// MayBeName reports whether a secret could also be a name or a number that a server
// uses for something else, as acme_prod could. Any secret could, unless it is generated
// or has punctuation that names lack.
func MayBeName(secret string) bool {
	isNumeric := strings.Trim(secret, digits+"+-.eE") == "" && json.Valid([]byte(secret))
	return IsPlain(secret) || isNumeric || joinsOnly(secret, "_-.:/ ") && !isGenerated(secret)
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, digits) == "" }

// isWord reports whether text is letters that could be read aloud.
func isWord(text string) bool {
	const mostConsonants, mostHumps = 5, 1
	length, consonants, humps, previous := 0, 0, 0, ' '
	for _, r := range text {
		if !wordlist.Has("ch gh ph sh th ck ng", strings.ToLower(string(previous)+string(r))) { // these are one sound
			consonants++
		}
		if r > unicode.MaxASCII || strings.ContainsRune("aeiouy", unicode.ToLower(r)) {
			consonants = 0
		}
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			humps++
		}
		if !unicode.IsLetter(r) || consonants > mostConsonants || humps > mostHumps {
			return false
		}
		length, previous = length+1, r
	}
	return 0 < length && length < longWord
}

// isWordy reports whether text is made of words and numbers, as user-profile:v2 is.
func isWordy(text string) bool {
	const mostHumps = 4
	if hasTokenPrefix(text) {
		return false
	}
	for part := range strings.FieldsFuncSeq(text, isPunctuation) {
		letters := strings.TrimRight(part, digits)
		words := nameWords(letters)
		switch {
		case len(part) <= 3 || isNumber(part) && len(part) < longWord:
		case len(part)-len(letters) > 4 || len(words) > mostHumps || len(words) > 2 && len(letters) < 3*len(words):
			return false
		case isNumber(strings.TrimLeftFunc(letters, unicode.IsLetter)) || slices.ContainsFunc(words, func(word string) bool { return !isWord(word) }):
			return false
		}
	}
	return true
}

// isShortName reports whether text is like PLATFORM, created_at, jobs:default, oauth2 or 3600.
func isShortName(text string) bool {
	const longest = 20
	if isNumber(text) {
		return len(text) < MinLength
	}
	return len(text) <= longest && joinsOnly(text, "_-.,: ") && isWordy(text) && !isGenerated(text) && !saysSecret(text) &&
		!slices.ContainsFunc(nameWords(text), func(word string) bool {
			return strings.ContainsAny(word, digits) && !wordlist.Has("oauth2 auth0 v1 v2 v3", word)
		})
}

// isLabel reports whether text is like PLAT-1234, WEB3CORE, id_ed25519, a:b:c or an email address.
// Small letters with only hyphens, underscores or spaces between them may be a passphrase.
func isLabel(text string) bool {
	const dividers = ".,:/#{}"
	if emailPattern().MatchString(text) {
		return true
	}
	isMarked := strings.ContainsAny(text, dividers) || text == strings.ToUpper(text) && !isNumber(text) || strings.HasPrefix(text, "id_")
	return isMarked && joinsOnly(text, dividers+"_- ") && !isGenerated(text) && !saysSecret(text)
}

func saysSecret(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, "secret") || strings.Contains(text, "password")
}

// isWordAndNumber reports whether text is like hunter2.
func isWordAndNumber(text string) bool {
	return joinsOnly(text, "") && !isShortName(text) && strings.ContainsFunc(text, unicode.IsLetter)
}

// joinsOnly reports whether text has no punctuation but the given joiners.
func joinsOnly(text, joiners string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return isPunctuation(r) && !strings.ContainsRune(joiners, r) })
}

// isPath tells a file's path from base64 that happens to start with a slash.
func isPath(text string) bool {
	text = strings.ReplaceAll(text, `\`, "/")
	start, rest, found := strings.Cut(text, "/")
	rooted := found && (start == "" || wordlist.Has(". .. ~", start) || len(start) == 2 && start[1] == ':')
	extension := path.Ext(text)
	return rooted && joinsOnly(rest, "/_-. ") && (start != "" || rest == strings.ToLower(rest) || isWordy(rest) || isWord(strings.TrimPrefix(extension, "."))) ||
		wordlist.Has(".json .pem .p12 .yaml", extension) && joinsOnly(text, "/_-.") ||
		found && isWord(start) && len(extension) <= len(".parquet") && isWord(strings.TrimPrefix(extension, ".")) && joinsOnly(text, "/_-.")
}

// LooksRandom reports whether a long word keeps changing between letters and digits.
func LooksRandom(word string) bool {
	changes := 0
	for i := 1; i < len(word); i++ {
		if a, b := min(word[i-1], word[i]), max(word[i-1], word[i]); '0' <= a && a <= '9' && b >= 'A' && b != '_' {
			changes++
		}
	}
	return len(word) >= 20 && changes >= 4
}

// tokenPrefixes are how some services start their credentials.
const tokenPrefixes = "sk- sk_ rk_ ghp_ gho_ ghs_ ghu_ github_pat_ glpat- xoxb- xoxp- xoxa- xapp- lin_api_ ntn_ secret_ AKIA AIza eyJ"

func hasTokenPrefix(word string) bool {
	for prefix := range strings.FieldsSeq(tokenPrefixes) {
		if rest, ok := strings.CutPrefix(word, prefix); ok && len(rest) >= MinLength {
			// These prefixes also start ordinary names, such as secret_manager_tools.
			return !wordlist.Has("sk- sk_ rk_ secret_", prefix) || strings.HasPrefix(rest, "live_") || strings.HasPrefix(rest, "test_") || !isWordy(rest)
		}
	}
	return false
}

// isGenerated reports whether text comes from a generator, and not from a person who joins
// words, abbreviations and numbers. About half of the neighbouring characters in a random
// text are an odd pair, and very few in a name are.
func isGenerated(text string) bool {
	const fewestOdd, charactersPerOdd, longRun = 4, 4, 24
	if hasTokenPrefix(text) || len(text) >= 2*longWord && isHex(strings.ReplaceAll(text, "-", "")) {
		return true
	}
	odd, length := 0, 0
	for part := range strings.FieldsFuncSeq(text, isPunctuation) {
		inPart := oddPairs(part)
		lettersFollowDigits := strings.ContainsAny(strings.TrimRight(part, digits), digits)
		if isHex(part) && (len(part) >= longWord || len(part) >= MinLength && lettersFollowDigits) ||
			len(part) >= longWord && inPart >= min(len(part), longRun)/charactersPerOdd || LooksRandom(part) {
			return true
		}
		odd, length = odd+inPart, length+len(part)
	}
	return length >= MinLength && odd >= fewestOdd && odd*charactersPerOdd >= length
}

func isHex(text string) bool { return strings.Trim(text, digits+"abcdefABCDEF") == "" }

// oddPairs counts the neighbours in a run of letters and digits that words seldom have.
func oddPairs(part string) (odd int) {
	const longestAbbreviation = 10
	if len(part) <= len("k8s") {
		return 0
	}
	isLower := func(at int) bool { return at < len(part) && 'a' <= part[at] && part[at] <= 'z' }
	for i := 1; i < len(part); i++ {
		a, b := rune(part[i-1]), rune(part[i])
		switch {
		case a > unicode.MaxASCII || b > unicode.MaxASCII || unicode.IsDigit(b):
		case isLower(i-1) && !isLower(i): // a hump is odd unless a word starts there
			if !isLower(i+1) || !isLower(i+2) {
				odd++
			}
		case unicode.IsDigit(a), !strings.ContainsRune(followers[unicode.ToLower(a)-'a'], unicode.ToLower(b)):
			odd++
		}
	}
	if len(part) <= longestAbbreviation && isOneCase(part) && !strings.ContainsAny(strings.TrimRight(part, digits), digits) {
		return min(odd, 1) // as in PRJMGMT
	}
	return odd
}

func isOneCase(text string) bool {
	return text == strings.ToLower(text) || text == strings.ToUpper(text)
}

// followers has, for each letter from a to z, the letters that often follow it in English words.
var followers = [26]string{
	"bcdfgiklmnprstuvwxyz", "aeilorsuy", "acehiklorstuy", "abdegilmorsuy", "abcdefgilmnopqrstvwxy", "aefilortuy",
	"aeghilnorsu", "aeiortuy", "abcdefgklmnoprstvxz", "aeosu", "aeins", "adefilopstuy", "abeimopsuy",
	"acdefgiklnostuvy", "abcdefgijklmnoprstuvwxy", "aehiloprstuy", "lu", "abcdefgiklmnoprstuvy", "acehiklmopqstuwy",
	"acehiloprstuwy", "abcdefgilmnprst", "aeio", "aehinors", "aceipt", "eimnopst", "aeio",
}
