package main

import (
	"strings"
	"testing"
)

func TestQuickJSHasItsOwnersAndTheWholeTerms(t *testing.T) {
	const terms = "Permission is hereby granted, and so on.\n"
	notices, err := engineNotices("Copyright the packager\n\n" + terms)
	if err != nil || !strings.Contains(notices, "the packager\n\n"+terms) || !strings.Contains(notices, quickJSCopyright+"\n"+terms) {
		t.Errorf("got %s, %v", notices, err)
	}
	if _, err := engineNotices(""); err == nil {
		t.Error("an engine without a licence is accepted")
	}
}
