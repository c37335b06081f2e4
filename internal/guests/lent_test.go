package guests

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

func TestLoansShareAGuestThatGoesOnceIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, reads := NewLoader("", slog.New(slog.DiscardHandler)), 0
		defer l.Close()
		newLoan := func() *Loan {
			return &Loan{Idle: time.Minute, Skill: &skills.Skill{Read: func(bytesize.Size) ([]byte, error) { reads++; return []byte("\x00asm"), nil }}}
		}
		borrow := func(loan *Loan) *Guest {
			g, err := l.Borrow(loan, bytesize.MiB, nil)
			if err != nil {
				t.Fatal(err)
			}
			return g
		}
		keptAfter := func(idle time.Duration) int {
			time.Sleep(idle)
			synctest.Wait()
			l.mu.Lock()
			defer l.mu.Unlock()
			return len(l.byKey)
		}
		one, other := newLoan(), newLoan()
		first := borrow(one)
		first.Release()
		for _, loan := range []*Loan{other, one, other} {
			keptAfter(40 * time.Second)
			g := borrow(loan)
			if g.Release(); g != first {
				t.Error("the guest was not shared")
			}
		}
		if reads != 2 {
			t.Errorf("two loans were read %d times", reads)
		}
		held := borrow(one)
		if keptAfter(time.Hour) != 1 {
			t.Error("a guest in use was freed")
		}
		if held.Release(); keptAfter(0) != 0 {
			t.Error("an idle guest was kept")
		}
		if borrow(one).Release(); keptAfter(0) != 1 || keptAfter(time.Hour) != 0 {
			t.Error("a loan that came back was not kept for a while")
		}
	})
}
