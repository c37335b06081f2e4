//go:build linux

// Package pgtest runs a private PostgreSQL cluster on a loopback port. Tests that use it
// need the interop tag, and fail if PostgreSQL is not installed.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Password is in each URL, so that a test can check that it is never shown.
const Password = "made-up-database-password"

// nobody runs the server for root, since PostgreSQL refuses to run as root.
const nobody = 65534

// A Cluster is one server and its files. It has pg_stat_statements loaded.
type Cluster struct {
	// Address is the server's host and port. A restart keeps it.
	Address string

	bin, dir  string
	server    *exec.Cmd
	exited    chan struct{}
	databases atomic.Int64
}

// Start runs a cluster until the test ends.
func Start(t testing.TB) *Cluster {
	t.Helper()
	c, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// New runs a cluster for a TestMain or a program. The caller must call Close.
func New() (_ *Cluster, err error) {
	c := &Cluster{}
	c.bin, err = findPrograms()
	if err != nil {
		return nil, err
	}
	c.dir, err = os.MkdirTemp("", "pgtest")
	if err != nil {
		return nil, err
	}
	if err := c.create(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func findPrograms() (dir string, _ error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		path, err = filepath.EvalSymlinks(path)
		return filepath.Dir(path), err
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is valid
	if len(debian) == 0 {
		return "", errors.New("PostgreSQL is not installed: install Debian's postgresql, or put initdb on the PATH")
	}
	return filepath.Dir(debian[len(debian)-1]), nil
}

func (c *Cluster) create() error {
	err := os.WriteFile(filepath.Join(c.dir, "password"), []byte(Password), 0o644)
	if err == nil && os.Getuid() == 0 {
		err = errors.Join(os.Chown(c.dir, nobody, nobody), os.Chown(filepath.Join(c.dir, "password"), nobody, nobody))
	}
	if err != nil {
		return err
	}
	initdb := c.command("initdb", "-D", "data", "-U", "mcprt", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	c.Address = free.Addr().String()
	return errors.Join(free.Close(), c.Resume())
}

func (c *Cluster) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.bin, name), args...)
	cmd.Dir, cmd.Env = c.dir, []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Getuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// Resume starts a server that was stopped, and returns once it takes connections.
func (c *Cluster) Resume() error {
	log, err := os.Create(filepath.Join(c.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	host, port, _ := net.SplitHostPort(c.Address)
	server, exited := c.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "",
		"-c", "max_connections=300", "-c", "shared_preload_libraries=pg_stat_statements"), make(chan struct{})
	server.Stderr = log
	if err := server.Start(); err != nil {
		return err
	}
	c.server, c.exited = server, exited
	go func() {
		_ = server.Wait()
		close(exited)
	}()
	for late := time.After(time.Minute); c.exec("select") != nil; {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
		case <-late:
		}
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("PostgreSQL did not start:\n%s", said)
	}
	return nil
}

// Stop shuts the server down, and ends its connections.
func (c *Cluster) Stop() { c.signal(syscall.SIGINT) }

// Crash ends the server without a checkpoint, so that it must recover when it resumes.
func (c *Cluster) Crash() { c.signal(syscall.SIGQUIT) }

func (c *Cluster) signal(signal syscall.Signal) {
	if c.server != nil {
		_ = c.server.Process.Signal(signal) // it may have ended already
		<-c.exited
	}
}

// Restart is Stop and then Resume.
func (c *Cluster) Restart() error {
	c.Stop()
	return c.Resume()
}

// Close ends the server, and removes its files.
func (c *Cluster) Close() {
	c.Crash()
	_ = os.RemoveAll(c.dir)
}

// Database returns the URL of a new, empty database. More parameters can follow an &.
func (c *Cluster) Database(t testing.TB) string {
	t.Helper()
	url, err := c.NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	return url
}

// NewDatabase is Database for a program.
func (c *Cluster) NewDatabase() (url string, _ error) {
	name := "test" + strconv.FormatInt(c.databases.Add(1), 10)
	return c.url(name), c.exec("create database " + name)
}

func (c *Cluster) url(database string) string {
	return "postgres://mcprt:" + Password + "@" + c.Address + "/" + database + "?sslmode=disable"
}

func (c *Cluster) exec(sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, c.url("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}
