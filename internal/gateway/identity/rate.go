package identity

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// A usage is how many calls all replicas have reported for one account, in the period that ends at End.
type usage struct {
	End   time.Time `json:"end"`
	Calls int       `json:"calls"`
}

// A Meter counts one account's calls, in periods of the clock. It reports to the store once for
// each tenth of the rate, so each further replica may let that many more calls through.
type Meter struct {
	directory *Directory
	account   string

	mu      sync.Mutex
	periods map[time.Duration]*period // an account's tokens may have rates of different periods
}

type period struct {
	usage          // as the store last gave it
	unreported int // calls on this replica since then
}

// NewMeter returns a meter for an account. The caller should call Close once the account is idle.
func (d *Directory) NewMeter(account string) *Meter { return &Meter{directory: d, account: account} }

// Take counts a call. Its error is of the kind Capacity if the call is over the rate.
func (m *Meter) Take(ctx context.Context, rate config.Rate) error {
	if rate.Calls == 0 {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.periods == nil {
		m.periods = map[time.Duration]*period{}
	}
	p, now := m.periods[rate.Per], time.Now()
	isNew := p == nil || !now.Before(p.End)
	if isNew {
		p = &period{usage: usage{End: now.Truncate(rate.Per).Add(rate.Per).UTC()}}
	}
	admitted := p.Calls+p.unreported < rate.Calls
	// A long period outlasts an idle account's meter, so a new meter must ask what has been used.
	if admitted && (p.unreported+1 >= rate.Calls/10 || isNew && rate.Per > time.Minute) {
		if err := m.report(ctx, rate.Per, p, 1); err != nil {
			return err
		}
		admitted = p.Calls <= rate.Calls
	} else if admitted {
		p.unreported++
	}
	m.periods[rate.Per] = p
	if !admitted {
		return fault.New(fault.Capacity, "you have used your rate of %s calls; try again in %s", rate, time.Duration(math.Ceil(p.End.Sub(now).Seconds()))*time.Second)
	}
	return nil
}

func (m *Meter) report(ctx context.Context, length time.Duration, p *period, more int) error {
	var total int
	err := update(ctx, m.directory.rates, m.account+" "+length.String(), func(all *usage) (*usage, error) {
		if all == nil || all.End.Before(p.End) { // a replica whose clock is behind adds to the later period
			all = &usage{End: p.End}
		}
		all.Calls += p.unreported + more
		total = all.Calls
		return all, nil
	})
	if err == nil {
		p.Calls, p.unreported = total, 0
	}
	return err
}

// Close reports the calls that still count.
func (m *Meter) Close(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for length, p := range m.periods {
		if p.unreported > 0 && time.Now().Before(p.End) {
			if err := m.report(ctx, length, p, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// SweepRates removes the counts of periods that have ended. The next sweep makes up for any failure.
func (d *Directory) SweepRates(ctx context.Context) {
	hasEnded := func(u *usage) bool { return u == nil || time.Since(u.End) > leeway } // the replicas' clocks may differ
	all, _ := d.rates.All(ctx)
	for key, seen := range all {
		if hasEnded(seen) && update(ctx, d.rates, key, func(now *usage) (*usage, error) {
			if hasEnded(now) {
				now = nil
			}
			return now, nil
		}) != nil {
			return
		}
	}
}
