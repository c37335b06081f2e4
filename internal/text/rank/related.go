package rank

import (
	"slices"
	"strings"
	"sync"
)

// vocabulary has the everyday words for what tools do, and for what they act on. The words
// of one line can stand for each other. A word may be on several lines.
const vocabulary = `create add make new insert
save store write record remember memorize keep add create
get read show view see fetch retrieve display
list show enumerate browse
search find look lookup locate query recall know
update edit change modify set replace
delete remove erase forget clear discard
close quit exit stop end cancel
open navigate visit go load browse
run execute evaluate invoke start launch
send post notify reply tell
click press tap push
type enter fill input
select choose pick
upload attach
copy duplicate clone
wait sleep pause delay
compress zip gzip archive
back previous return undo
web website site webpage url browser internet
memory remember recall forget knowledge know
fact observation note detail
person people user member contact entity someone
link relation relationship connect associate
folder directory
file document doc disk
image picture photo screenshot
issue ticket bug task
message mail email chat
meeting event appointment calendar schedule
database table sql
repository repo
dialog alert popup modal
menu dropdown option
button element
size big large
sum add total`

// relatedStems maps the stem of each word in the vocabulary to the stems that share a line with it.
var relatedStems = sync.OnceValue(func() map[string][]string {
	related := map[string][]string{}
	for line := range strings.Lines(vocabulary) {
		stems, _ := words(line)
		for i, word := range stems {
			related[word] = slices.Concat(related[word], stems[:i], stems[i+1:])
		}
	}
	return related
})
