//go:build interop

package postgres_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
	"github.com/mcprt/mcprt/internal/testbed/pgtest"
	"github.com/mcprt/mcprt/postgres"
	"github.com/mcprt/mcprt/runtime"
)

const key = "bWFkZS11cC1rZXktbWFkZS11cC1rZXktbWFkZS11cCE="

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func visit(_ context.Context, address string) error {
	resp, err := http.Get(address)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// Two replicas have one connection each. The issuer answers no refresh until all 50 have been
// asked for, and the database restarts meanwhile.
func TestFiftyUsersRefreshOnceAcrossReplicas(t *testing.T) {
	const users = 50
	cluster := pgtest.Start(t)
	url, issuer := cluster.Database(t)+"&pool_max_conns=1", oauthtest.Start(t, oauthtest.Options{Handler: mcptest.Handler(nil)})
	pool, err := pgxpool.New(t.Context(), url)
	check(t, err)
	defer pool.Close()
	var replicas []*runtime.Runtime
	for _, opts := range []postgres.Options{{URL: url, Keys: []string{key}}, {Pool: pool, Keys: []string{key}}} {
		db, err := postgres.Open(opts)
		check(t, err)
		defer db.Close()
		rt, err := runtime.Open(db.Configure(&runtime.Options{
			Servers: []runtime.Server{{Name: "acme", URL: issuer.Resource, AllowInsecureHTTP: true, OAuth: &auth.Server{}}},
		}))
		check(t, err)
		defer rt.Close()
		replicas = append(replicas, rt)
	}
	as := func(replica, user int) *runtime.Runtime {
		return replicas[replica].As(auth.Account{Key: strconv.Itoa(user)})
	}
	call := func(rt *runtime.Runtime) error {
		_, err := rt.Call(t.Context(), runtime.Request{Integration: "acme", Tool: "echo"})
		return err
	}
	for user := range users {
		_, err := as(user%2, user).Login(t.Context(), "acme", &auth.LoginOptions{Visit: visit})
		check(t, err)
	}
	check(t, errors.Join(call(as(0, 0)), call(as(1, 0))))

	issuer.EndAccess()
	var refreshes atomic.Int64
	allAsked, answer := make(chan struct{}), make(chan struct{})
	issuer.Intercept("token", func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if refreshes.Add(1) == users {
			close(allAsked)
		}
		<-answer
		next(w, r)
	})
	var calls sync.WaitGroup
	for user := range users {
		for replica := range replicas {
			calls.Go(func() {
				// A call that meets the restart is refused, and may be repeated.
				if e, ok := errors.AsType[*runtime.Error](call(as(replica, user))); ok && !e.Kind.Retryable() {
					t.Errorf("user %d: %s: %v", user, e.Kind, e)
				}
			})
		}
	}
	<-allAsked
	err = cluster.Restart()
	close(answer)
	calls.Wait()
	check(t, err)
	for user := range users {
		check(t, errors.Join(call(as(0, user)), call(as(1, user))))
	}
	if refreshes.Load() != users {
		t.Errorf("%d refreshes", refreshes.Load())
	}
}

func TestAHomeWithADatabaseIsNotUsedWithoutIt(t *testing.T) {
	home := t.TempDir()
	check(t, os.WriteFile(filepath.Join(home, "config.toml"), []byte("[gateway]\ndatabase = '${DATABASE_URL}'\n"), 0o600))
	if _, err := runtime.Open(&runtime.Options{Home: home}); err == nil || err.Error() != "the home keeps its data in a database, and this runtime was not given it" {
		t.Errorf("got %v", err)
	}
}
