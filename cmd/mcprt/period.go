package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A period is a day or a moment that a user has named. It includes its start, and not its end.
type period struct{ start, end time.Time }

func moment(t time.Time) period { return period{t, t.Add(time.Nanosecond)} }

func dayOf(t time.Time) period {
	year, month, day := t.Date()
	return period{midnight(year, month, day, t.Location()), midnight(year, month, day+1, t.Location())}
}

// midnight returns the start of a day, even in a zone whose clocks skip 00:00 on that day.
func midnight(year int, month time.Month, day int, zone *time.Location) time.Time {
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Hour() == 23 {
		_, start = start.ZoneBounds()
	}
	return start
}

// parsePeriod reads a time as people type it, in the zone of now.
func parsePeriod(text string, now time.Time) (period, bool) {
	text = strings.ToLower(strings.Join(strings.Fields(text), " "))
	if t, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "t", 1))); err == nil {
		return moment(t.In(now.Location())), true
	}
	if t, ok := parseAgo(strings.TrimSuffix(text, " ago"), now); ok {
		return moment(t), true
	}
	clockTime := regexp.MustCompile(`^(?:(.+?)(?: at | |t))??(\d\d?(?::\d\d){1,2}(?:\.\d+)?(?: ?[ap]m)?|\d\d? ?[ap]m)$`)
	parts := clockTime.FindStringSubmatch(text)
	if parts == nil {
		day, ok := parseDay(text, now)
		return dayOf(day), ok
	}
	day, ok := now, true
	if parts[1] != "" {
		day, ok = parseDay(parts[1], now)
	}
	clock, isClock := parseAny(strings.ReplaceAll(parts[2], " ", ""), "15:04", "15:04:05", "3pm", "3:04pm", "3:04:05pm")
	return moment(time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), now.Location())), ok && isClock
}

// parseAgo reads a length of time, such as 90m, 2d or 3 weeks, and returns the moment that long before now.
func parseAgo(text string, now time.Time) (time.Time, bool) {
	if length, err := time.ParseDuration(text); err == nil || text == "now" {
		return now.Add(-length), length > 0 || text == "now"
	}
	timeAgo := regexp.MustCompile(`^(\d{1,5} ?|an? |last )([a-z]+?)s?$`)
	parts := timeAgo.FindStringSubmatch(text)
	if parts == nil {
		return now, false
	}
	n, err := strconv.Atoi(strings.TrimSpace(parts[1]))
	if err != nil { // it is a word
		n = 1
	}
	switch parts[2] {
	case "s", "sec", "second":
		return now.Add(-time.Duration(n) * time.Second), n > 0
	case "m", "min", "minute":
		return now.Add(-time.Duration(n) * time.Minute), n > 0
	case "h", "hr", "hour":
		return now.Add(-time.Duration(n) * time.Hour), n > 0
	case "d", "day":
		return now.AddDate(0, 0, -n), n > 0
	case "w", "week":
		return now.AddDate(0, 0, -7*n), n > 0
	case "mo", "month":
		return now.AddDate(0, -n, 0), n > 0
	case "y", "year":
		return now.AddDate(-n, 0, 0), n > 0
	}
	return now, false
}

// parseDay returns noon of the day that text names. A weekday, or a date with no year, is the latest such day.
func parseDay(text string, now time.Time) (time.Time, bool) {
	noon := func(year int, t time.Time) time.Time {
		return time.Date(year, t.Month(), t.Day(), 12, 0, 0, 0, now.Location())
	}
	today := noon(now.Year(), now)
	if i := slices.Index([]string{"yesterday", "today", "tomorrow"}, text); i >= 0 {
		return today.AddDate(0, 0, i-1), true
	}
	weekday, notToday := strings.CutPrefix(text, "last ")
	for back := range 8 {
		day := today.AddDate(0, 0, -back)
		if len(weekday) >= 3 && strings.HasPrefix(strings.ToLower(day.Weekday().String()), weekday) && (back > 0 || !notToday) {
			return day, true
		}
	}
	text = strings.ReplaceAll(text, ",", "")
	if date, ok := parseAny(text, "2006-1-2", "2006/1/2", "Jan 2 2006", "January 2 2006", "2 Jan 2006", "2 January 2006"); ok {
		return noon(date.Year(), date), true
	}
	date, ok := parseAny(text, "Jan 2", "January 2", "2 Jan", "2 January")
	year := now.Year()
	for noon(year, date).After(today) || noon(year, date).Day() != date.Day() { // 29 February is not in every year
		year--
	}
	return noon(year, date), ok
}

func parseAny(text string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
