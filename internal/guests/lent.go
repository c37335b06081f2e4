package guests

import (
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// A Loan is a skill that is not on disk, and whose owner may leave without saying so.
type Loan struct {
	Skill *skills.Skill
	// Idle is how long its guest stays compiled after each use.
	Idle time.Duration

	key atomic.Pointer[string] // its guest's, once the skill has been read
}

// Borrow returns the guest of a loan, which all skills with the same content share. The caller must release the guest.
func (l *Loader) Borrow(loan *Loan, limit bytesize.Size, engine EngineFunc) (*Guest, error) {
	g := l.withKey(loan.key.Load())
	if g == nil {
		var err error
		if g, err = l.read(loan.Skill, limit, engine); err != nil {
			return nil, err
		}
		loan.key.Store(new(g.key))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if timer := l.lent[g]; timer != nil {
		timer.Reset(loan.Idle)
		return g, nil
	}
	g.users++
	l.lent[g] = time.AfterFunc(loan.Idle, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if timer := l.lent[g]; timer != nil {
			timer.Stop()
			delete(l.lent, g)
			g.release()
		}
	})
	return g, nil
}

// withKey returns the guest that has a key, or nil. key may be nil. The caller must release the guest.
func (l *Loader) withKey(key *string) *Guest {
	l.mu.Lock()
	defer l.mu.Unlock()
	if key == nil || l.byKey[*key] == nil {
		return nil
	}
	l.byKey[*key].users++
	return l.byKey[*key]
}
