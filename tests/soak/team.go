//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/tests/internal/team"
)

const (
	teamCallers = 32
	// Half of the calls are by the first busyUsers, so that replicas race to refresh their logins.
	busyUsers     = 50
	tokenLifetime = 4 * time.Second
	issuerDelay   = 10 * time.Millisecond
	// faultGap is the time from the end of one fault to the next.
	faultGap = 6 * time.Second
	// longestRefresh bounds how long before a kill a refresh may have begun, and count as cut by it.
	longestRefresh = 2 * time.Second
)

// A company is a team's replicas, and the load on them.
type company struct {
	*team.Team
	users    int
	ledger   *ledger
	log      tail
	replicas [3]atomic.Pointer[team.Replica]
	killed   map[string]time.Time // by the replica's name
	restarts int                  // of the database

	mu      sync.Mutex
	slowest time.Duration
}

func soakTeam(r *report, dir workshop, users int, load time.Duration) {
	c := &company{users: users, killed: map[string]time.Time{}}
	c.ledger = createLedger(dir.path("team.ledger"), teamCallers*int((load+10*time.Minute)/pace)+10*users)
	tools := streamable("vault", c.ledger)
	c.Team = must(team.New(dir.path("mcprt"), string(dir), http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		req.Header.Set("Authorization", vaultPrefix+strconv.Itoa(c.UserOf(req)))
		tools.ServeHTTP(w, req)
	})))
	defer c.Close()
	began := time.Now()
	step := func(name string) {
		fmt.Fprintf(os.Stderr, "%s: %s, %d calls\n", time.Since(began).Round(time.Second), name, c.ledger.last.Load())
	}
	c.Issue(tokenLifetime, 0)
	check(c.Enrol(ctx, 0, users))
	step("logged in")
	c.Issue(tokenLifetime, issuerDelay)
	for i := range c.replicas {
		c.replicas[i].Store(must(c.Serve("", &c.log)))
	}
	stop := c.startLoad()
	broken := c.causeFaults(load)
	stop()
	step("loaded")
	cut, lost := c.tryLogins()
	step("tried every login")
	var stopping error
	for i := range c.replicas {
		stopping = errors.Join(stopping, c.replicas[i].Load().Stop())
	}

	failedBefore := r.failed
	fmt.Printf("Team: %d calls by %d users, with %d refreshes, in %s\n", c.ledger.last.Load(), users, c.Count("refresh_token"), time.Since(began).Round(time.Second))
	r.row("Service returns after each fault", fmt.Sprintf("%d kills, %d restarts", len(c.killed), c.restarts), broken)
	r.row("Logins cut in mid-refresh", fmt.Sprint(cut), nil)
	r.row("Other logins lost", fmt.Sprintf("%d of %d", len(lost), users-cut), errors.Join(lost[:min(len(lost), 3)]...))
	r.row("Never answered", fmt.Sprintf("%d; the slowest took %.1f s", c.ledger.count(hung), c.slowest.Seconds()), unless(c.ledger.count(hung) == 0, "want none"))
	r.row("Replicas stop", "", stopping)
	c.ledger.judge(r)
	if r.failed > failedBefore {
		fmt.Fprintf(os.Stderr, "The end of the replicas' log:\n%s\n", &c.log)
	}
}

// causeFaults kills a replica, shuts the database down, kills the next replica and crashes the database, in rounds.
func (c *company) causeFaults(load time.Duration) error {
	for n, began := 0, time.Now(); n < 4 || time.Since(began) < load; n++ {
		time.Sleep(faultGap)
		if n%2 == 0 {
			place := &c.replicas[n/2%len(c.replicas)]
			place.Load().Kill()
			c.killed[place.Load().Name] = time.Now()
			place.Store(must(c.Serve("", &c.log)))
		} else {
			[]func(){c.Cluster.Stop, c.Cluster.Crash}[c.restarts%2]()
			time.Sleep(time.Second)
			check(c.Cluster.Resume())
			c.restarts++
		}
		for i := range c.replicas {
			if err := eventually(func() error { return c.call(i, rand.IntN(c.users)) }); err != nil {
				return fmt.Errorf("after fault %d: %w", n+1, err)
			}
		}
	}
	return nil
}

// startLoad sends each call to any replica. A caller does not wait long for a call, or all would come to wait for one locked login.
func (c *company) startLoad() (stop func()) {
	running, cancel := context.WithCancel(ctx)
	var all sync.WaitGroup
	for range teamCallers {
		all.Go(func() {
			for ; running.Err() == nil; time.Sleep(pace) {
				among, ended := []int{c.users, busyUsers}[rand.IntN(2)], make(chan error, 1)
				all.Go(func() { ended <- c.call(rand.IntN(len(c.replicas)), rand.IntN(among)) })
				select {
				case err := <-ended:
					if err != nil {
						time.Sleep(50 * time.Millisecond)
					}
				case <-time.After(time.Second):
				}
			}
		})
	}
	return func() {
		cancel()
		all.Wait()
	}
}

// call enters a user's call in the ledger.
func (c *company) call(replica, user int) error {
	j, began := job{ID: c.ledger.newID(), Server: "vault", Do: doAnswer}, time.Now()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	result, err := c.Call(ctx, c.replicas[replica].Load(), user, "work", j)
	c.mu.Lock()
	c.slowest = max(c.slowest, time.Since(began))
	c.mu.Unlock()
	switch {
	case err != nil && ctx.Err() != nil:
		c.ledger.record(j.ID, mayHaveRun, hung)
	case err != nil:
		c.ledger.record(j.ID, mayHaveRun, "no result")
	case result.IsError:
		err = c.ledger.failed(j, result)
	default:
		var answer reply
		check(json.Unmarshal(must(json.Marshal(result.StructuredContent)), &answer))
		c.ledger.record(j.ID, j.judge(answer, strconv.Itoa(user)), "ok")
	}
	return err
}

// tryLogins has every user refresh and call, once their access tokens have expired.
func (c *company) tryLogins() (cut int, lost []error) {
	time.Sleep(tokenLifetime)
	began, failures := time.Now(), make([]error, c.users)
	check(team.Each(0, c.users, func(user int) error {
		err := c.call(user%len(c.replicas), user)
		failures[user] = cmp.Or(err, unless(c.Login(user).Last.Asked.After(began), "it did not refresh"))
		return nil
	}))
	for user, err := range failures {
		if login := c.Login(user); err != nil && c.wasCut(login) {
			cut++
		} else if err != nil {
			lost = append(lost, fmt.Errorf("user %d, last refreshed by %q: %w", user, login.Last.Replica, err))
		}
	}
	return cut, lost
}

// wasCut reports whether a login ended because a replica was killed with its refresh under way. A
// replica saves a token before it uses it, so the refresh is over once the server has seen the token.
func (c *company) wasCut(login team.Login) bool {
	killed, ok := c.killed[login.Last.Replica]
	return ok && login.Ended && login.Last.Used.IsZero() && killed.Sub(login.Last.Asked) < longestRefresh
}
