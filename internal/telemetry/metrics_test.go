package telemetry

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestLabelsAreBoundedAndEscaped(t *testing.T) {
	var m Metrics
	for _, tool := range []string{"a\"\\\n\xff", strings.Repeat("x", maxLabel+1)} {
		m.count(Call, "call", Event{Server: "acme", Tool: tool, Outcome: OK}, 10*time.Millisecond)
	}
	for i := range 2 * maxSeries {
		m.count(Call, "call", Event{Server: strconv.Itoa(i), Tool: "t", Outcome: OK}, time.Hour)
	}
	var text strings.Builder
	if err := m.Write(&text); err != nil || strings.Count(text.String(), "\nmcprt_calls_total{") != maxSeries+1 {
		t.Errorf("got %d series, %v", len(m.calls.series), err)
	}
	for _, want := range []string{
		`tool="a\"\\\n` + "\uFFFD" + `",outcome="ok"} 1`,
		`{server="acme",action="call",tool="(other)",outcome="ok",le="0.005"} 0`,
		`{server="acme",action="call",tool="(other)",outcome="ok",le="0.01"} 1`,
		`{server="(other)",action="call",tool="(other)",outcome="ok",le="300"} 0`,
		`{server="(other)",action="call",tool="(other)",outcome="ok",le="+Inf"} 2002`,
	} {
		if !strings.Contains(text.String(), want+"\n") {
			t.Errorf("no line ends in %s", want)
		}
	}
}

func TestOnlyActiveUsersAreKept(t *testing.T) {
	var u users
	now := time.Now()
	u.saw("ann", now)
	u.saw("bob", now.Add(activeWindow+time.Second))
	if len(u.last) != 1 || u.active(now.Add(3*activeWindow)) != 0 {
		t.Errorf("got %v", u.last)
	}
}

func TestNothingIsAllocatedWithoutAnObserver(t *testing.T) {
	var o *Observer
	ctx := t.Context()
	if n := testing.AllocsPerRun(10, func() {
		ctx, _ := o.Begin(ctx, Sent, "tools/call")
		ReadParent(nil, func(string) string { return "" }).Context(ctx)
		ParentOf(ctx).Meta()
		ParentOf(ctx).AddTo(nil)
	}); n != 0 {
		t.Errorf("got %v allocations", n)
	}
}
