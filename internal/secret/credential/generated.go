package credential

import (
	"strings"
	"unicode"
)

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
