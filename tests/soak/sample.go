//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A sample is what a process holds while no call is under way.
type sample struct{ heap, resident, goroutines, descriptors, mappings, children, cache int }

// A measure is one part of a sample. It counts as flat if it grows by no more than
// slack, which allows for the pools of idle connections and instances.
type measure struct {
	name  string
	of    func(sample) int
	slack int
	show  func(int) string
}

var measures = []measure{
	{"Live heap", func(s sample) int { return s.heap }, 2 << 20, mebibytes},
	{"Private resident memory", func(s sample) int { return s.resident }, 16 << 20, mebibytes},
	{"Goroutines", func(s sample) int { return s.goroutines }, 24, strconv.Itoa},
	{"Descriptors", func(s sample) int { return s.descriptors }, 12, strconv.Itoa},
	{"Memory mappings", func(s sample) int { return s.mappings }, 32, strconv.Itoa},
	{"Child processes", func(s sample) int { return s.children }, 0, strconv.Itoa},
	{"Cache on disk", func(s sample) int { return s.cache }, 1 << 20, mebibytes},
}

func mebibytes(n int) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }

// takeSample waits, for a few seconds at most, until the goroutines and the children
// of a process are steady in number.
func takeSample(pid int, home disk, vitals func() (heap, goroutines int)) sample {
	var s sample
	for range 20 {
		time.Sleep(200 * time.Millisecond)
		last := s
		s.heap, s.goroutines = vitals()
		if s.children = len(childrenOf(pid)); s.goroutines == last.goroutines && s.children == last.children {
			break
		}
	}
	proc := fmt.Sprint("/proc/", pid)
	_, resident, _ := strings.Cut(string(must(os.ReadFile(proc+"/status"))), "RssAnon:")
	must(fmt.Sscan(resident, &s.resident))
	s.resident <<= 10
	s.descriptors = len(must(os.ReadDir(proc + "/fd")))
	s.mappings = bytes.Count(must(os.ReadFile(proc+"/maps")), []byte("\n"))
	s.cache = home.cacheSize()
	return s
}

// childrenOf includes those that have ended and were never waited for.
func childrenOf(parent int) (children []int) {
	for _, path := range must(filepath.Glob("/proc/[0-9]*/status")) {
		if status, _ := os.ReadFile(path); bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", parent)) {
			children = append(children, must(strconv.Atoi(filepath.Base(filepath.Dir(path)))))
		}
	}
	return children
}

// judgeSamples compares the medians of the first and the last third, after one to warm up.
func judgeSamples(r *report, samples []sample) {
	samples = samples[1:]
	third := len(samples) / 3
	for _, m := range measures {
		early, late := m.median(samples[:third]), m.median(samples[len(samples)-third:])
		r.row(m.name, m.show(early)+", then "+m.show(late), unless(late <= early+m.slack, "it may grow by %s", m.show(m.slack)))
	}
}

func (m measure) median(samples []sample) int {
	var values []int
	for _, s := range samples {
		values = append(values, m.of(s))
	}
	slices.Sort(values)
	return values[len(values)/2]
}
