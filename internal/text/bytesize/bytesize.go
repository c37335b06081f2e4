// Package bytesize reads amounts of memory such as "32MiB".
package bytesize

import (
	"math"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/policies"
)

// A Size is a number of bytes.
type Size = policies.Size

// Binary units.
const (
	KiB Size = 1 << 10
	MiB Size = 1 << 20
	GiB Size = 1 << 30
)

// Max is above every size that [Parse] accepts, so that the sum of two sizes cannot overflow.
const Max Size = math.MaxInt64 / 2

// units lists "B" last, because every other name ends in it.
var units = []struct {
	name string
	size Size
}{{"GiB", GiB}, {"MiB", MiB}, {"KiB", KiB}, {"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}, {"B", 1}}

// Parse reads a positive number followed by a unit, in any letter case. It returns 0 for any other text.
func Parse(text string) (Size, bool) {
	for _, unit := range units {
		if number, ok := strings.CutSuffix(strings.ToLower(text), strings.ToLower(unit.name)); ok {
			n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
			if bytes := n * float64(unit.size); err == nil && bytes >= 1 && bytes < float64(Max) {
				return Size(bytes), true
			}
			break
		}
	}
	return 0, false
}
