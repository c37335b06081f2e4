// Package wordlist looks words up in lists that are constants. A map would have to be built at the start of every command.
package wordlist

import "strings"

// Has reports whether word is one of those that white space separates in list.
func Has(list, word string) bool {
	for listed := range strings.FieldsSeq(list) {
		if listed == word {
			return true
		}
	}
	return false
}
