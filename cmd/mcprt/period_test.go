package main

import (
	"strings"
	"testing"
	"time"
)

// FuzzPeriod checks that a period is a moment or one whole day, and that "ago" lies in the past.
func FuzzPeriod(f *testing.F) {
	for _, seed := range []string{"yesterday at 3:04pm", "last sun", "29 Feb", "2024-9-8", "3 weeks ago", "1h30m ago", "a month ago", "2024-03-01 10:00:00+02:00"} {
		f.Add(seed, uint16(250))
	}
	zone, err := time.LoadLocation("America/Santiago") // its clocks skip a midnight
	if err != nil {
		f.Skip(err)
	}
	f.Fuzz(func(t *testing.T, text string, days uint16) {
		now := time.Date(2024, 1, 1+int(days%1500), 10, 30, 0, 0, zone)
		p, ok := parsePeriod(text, now)
		if !ok {
			return
		}
		last := p.end.Add(-time.Nanosecond)
		isDay := last.Day() == p.start.Day() && p.end.Day() != last.Day() && p.start.Add(-time.Nanosecond).Day() != p.start.Day()
		if !last.Equal(p.start) && !isDay || strings.HasSuffix(text, " ago") && p.start.After(now) {
			t.Errorf("%q at %v is from %v to %v", text, now, p.start, p.end)
		}
	})
}
