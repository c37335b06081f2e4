//go:build linux

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/tests/internal/team"
)

// A company is a team, and a connection that watches its database.
type company struct {
	*team.Team
	watcher *pgx.Conn
}

func (b *bench) team() {
	server := newServer(0)
	tools := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	c := company{Team: must(team.New(b.build.Binary(), must(os.MkdirTemp(b.build.Dir, "team-")), tools))}
	defer c.Close()
	c.watcher = must(pgx.Connect(ctx, c.Database))
	defer c.watcher.Close(ctx)
	must(c.watcher.Exec(ctx, "create extension pg_stat_statements"))

	const active, clients = 100, 256
	check(c.Enrol(ctx, 0, active))
	few := c.memoryAfter(active, active, "")
	check(c.Enrol(ctx, active, clients))
	b.teamRate(c, clients)
	c.measure("A login", 0, b.users-clients, func() { check(c.Enrol(ctx, clients, b.users)) })
	work := fmt.Sprintf("Memory for %d active users among %d", active, b.users)
	atMost(1.25, work, c.memoryAfter(active, active, ""), "among 100", few)
	atMost(2, "The same, just after all have called and left", c.memoryAfter(b.users, active, "A user's first call"), "among 100", few)
}

// teamRate compares a replica whose clients are each a person with a login, with a plain gateway
// whose clients share a token. Both have the same upstream.
func (b *bench) teamRate(c company, clients int) {
	const each, rounds = 10, 5
	home := must(os.MkdirTemp(b.build.Dir, "home-"))
	config := "[servers.vault]\nurl = %q\nallow_insecure_http = true\nheaders = { Authorization = %q }\n"
	check(os.WriteFile(filepath.Join(home, "config.toml"), fmt.Appendf(nil, config, c.Resource, "Bearer "+c.Login(0).Last.AccessToken), 0o600))
	url, _, stop := b.serveGateway(home)
	defer stop()
	replica := must(c.Serve("", os.Stderr))
	defer func() { check(replica.Stop()) }()
	people, plain := connectAs(clients, replica.URL, c.Token), connectFleet(clients, url, gatewayToken)
	defer people.close()
	defer plain.close()
	ours, theirs := timed(func() { people.call("vault__echo", each) }), timed(func() { plain.call("vault__echo", each) })
	alternate(1, ours, theirs)
	slower, quicker := medians(rounds, ours, theirs)
	shareOf(0.5, "Replica on PostgreSQL with OIDC, 256 people, 1 KiB", rateOf(clients*each, slower), "the plain gateway", rateOf(clients*each, quicker), people, plain)

	c.measure("A call among 256 at once", replica.PID, 2*clients*each, func() { people.call("vault__echo", 2*each) })
	c.measure("A call alone", replica.PID, 2*clients, func() {
		for i := range 2 * clients {
			check(c.echo(replica, i%clients))
		}
	})
	c.Issue(time.Second, 0)
	c.EndAccess()
	people.call("vault__echo", 1)
	c.Issue(time.Hour, 0)
	time.Sleep(time.Second)
	before := c.Count("refresh_token")
	c.measure("A call that refreshes, among 256 at once", replica.PID, clients, func() { people.call("vault__echo", 1) })
	if refreshes := c.Count("refresh_token") - before; refreshes != clients {
		panic(fmt.Sprintf("%d calls made %d refreshes", clients, refreshes))
	}
}

func (c company) echo(replica *team.Replica, user int) error {
	text := fmt.Sprint(user, strings.Repeat(" lorem ipsum", 84))
	result, err := c.Call(ctx, replica, user, "echo", map[string]string{"text": text})
	if err != nil {
		return err
	} else if echo, _ := result.StructuredContent.(map[string]any); echo["text"] != text {
		return fmt.Errorf("the answer is %v", result.Content[0])
	}
	return nil
}

// memoryAfter returns a new replica's resident memory, once some users have each called, and then only
// the first few have gone on. Unless it is "", work names a row for what the first calls cost.
func (c company) memoryAfter(users, active int, work string) megabytes {
	replica := must(c.Serve(`session_timeout = "3s"`, os.Stderr)) // so a user leaves in seconds, and not in an hour
	defer func() { check(replica.Stop()) }()
	call := func(users int) { check(team.Each(0, users, func(user int) error { return c.echo(replica, user) })) }
	settle := 5 * time.Second
	if work == "" {
		call(users)
	} else {
		c.measure(work, replica.PID, users, func() { call(users) })
		settle = 20 * time.Second
	}
	for began := time.Now(); time.Since(began) < settle; time.Sleep(100 * time.Millisecond) {
		call(active)
	}
	return memoryOf(replica.PID, "VmRSS:")
}

// measure prints what each of count pieces of work costs the database, and the replica unless pid is 0.
func (c company) measure(name string, pid, count int, work func()) {
	var replica time.Duration
	before := c.counters()
	if pid == 0 {
		work()
	} else {
		replica = cpuDuring(pid, work)
	}
	after := c.counters()
	each := func(i int) float64 { return float64(after[i]-before[i]) / float64(count) }
	cpu := "PostgreSQL " + duration(each(4)).String()
	if pid != 0 {
		cpu = "replica " + duration(replica/time.Duration(count)).String() + ", " + cpu
	}
	fmt.Printf("| %s | %.2f statements, %.2f commits that write | %.0f B stored, %.0f B of WAL | %s | | |\n", name, each(0), each(1), each(2), each(3), cpu)
}

// counters returns the statements, the transactions that wrote, the bytes of tables and indexes,
// the bytes of write-ahead log, and the server's processor time.
func (c company) counters() (n [5]int64) {
	var dir string
	check(c.watcher.QueryRow(ctx, `select (select sum(calls) from pg_stat_statements)::bigint, pg_snapshot_xmax(pg_current_snapshot())::text::bigint,
		(select sum(pg_total_relation_size(relid)) from pg_stat_user_tables)::bigint, (pg_current_wal_insert_lsn() - '0/0')::bigint,
		current_setting('data_directory')`).Scan(&n[0], &n[1], &n[2], &n[3], &dir))
	server, _, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(dir, "postmaster.pid")))), "\n")
	rows, _ := c.watcher.Query(ctx, "select pid from pg_stat_activity where pid <> pg_backend_pid()") // the rows hold the error
	for _, pid := range append(must(pgx.CollectRows(rows, pgx.RowTo[int])), must(strconv.Atoi(server))) {
		own, ended, _ := cpuOf(pid) // a process that has just ended counts among the server's children
		n[4] += int64(own + ended)
	}
	return n
}
