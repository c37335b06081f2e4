//go:build linux

package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A claim is what a caller was told of its call.
type claim uint32

const (
	mayHaveRun claim = iota
	answered         // with the call's own result, or its tool's own failure
	notRun           // so it is safe to retry
	misanswered
)

// A ledger has an entry for each call, in a file that every server maps. So a run
// is on record even if its server is killed the next moment, and the record takes
// nothing from the heap that is measured.
type ledger struct {
	path    string
	entries []entry
	last    atomic.Int64

	mu      sync.Mutex
	endings map[string]int
}

type entry struct {
	runs  atomic.Uint32 // counted by the servers
	claim claim
}

const entrySize = int(unsafe.Sizeof(entry{}))

func createLedger(path string, calls int) *ledger {
	check(os.WriteFile(path, nil, 0o600), os.Truncate(path, int64((calls+1)*entrySize)))
	return openLedger(path)
}

func openLedger(path string) *ledger {
	file := must(os.OpenFile(path, os.O_RDWR, 0))
	defer file.Close()
	data := must(unix.Mmap(int(file.Fd()), 0, int(must(file.Stat()).Size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
	return &ledger{path: path, entries: unsafe.Slice((*entry)(unsafe.Pointer(&data[0])), len(data)/entrySize), endings: map[string]int{}}
}

func (l *ledger) newID() int {
	id := int(l.last.Add(1))
	if id >= len(l.entries) {
		check(fmt.Errorf("more than the %d calls that were planned", len(l.entries)-1))
	}
	return id
}

// record notes what the caller was told, and names the way in which the call ended.
func (l *ledger) record(id int, c claim, ending string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries[id].claim = c
	l.endings[ending]++
}

// count returns how many calls have ended in that way.
func (l *ledger) count(ending string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.endings[ending]
}

// judge compares the claims with the runs, once the servers have stopped.
func (l *ledger) judge(r *report) {
	var claims, untrue [misanswered + 1]int
	twice := 0
	for id := 1; id <= int(l.last.Load()); id++ {
		c, runs := l.entries[id].claim, l.entries[id].runs.Load()
		if claims[c]++; c == answered && runs != 1 || c == notRun && runs != 0 {
			untrue[c]++
		}
		if runs > 1 {
			twice++
		}
	}
	none := func(name string, bad, of int) {
		r.row(name, fmt.Sprintf("%d of %d", bad, of), cmp.Or(unless(bad == 0, "want none"), unless(of > 0, "there was nothing to check")))
	}
	answers := claims[answered] + claims[misanswered]
	none("Ran twice", twice, int(l.last.Load()))
	none("Safe to retry, yet ran", untrue[notRun], claims[notRun])
	none("Answered, yet not run once", untrue[answered], claims[answered])
	none("Got another's answer", claims[misanswered], answers)

	var endings []string
	for _, ending := range slices.Sorted(maps.Keys(l.endings)) {
		endings = append(endings, fmt.Sprint(ending, " ", l.endings[ending]))
	}
	fmt.Println("  Endings:", strings.Join(endings, ", "))
}
