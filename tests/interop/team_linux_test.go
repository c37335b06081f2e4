//go:build interop

package interop

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/mcprt/mcprt/internal/script/engine"
	"github.com/mcprt/mcprt/internal/testbed/pgtest"
)

var screenshots = flag.String("screenshots", "", "a folder in which TestTheTeamsGuide saves pictures of the pages")

// The guide's config, nginx block and last command run as written, but for addresses and
// the certificate's paths. team.mjs is what the people and the program then do.
func TestTheTeamsGuide(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0") // held until nginx starts
	check(t, err)
	defer free.Close()
	front := free.Addr().String()
	publicURL := "https://" + front

	awaitServices := startAnnouncing(t, exec.Command("node", "team_services.mjs", publicURL))
	env := []string{
		"DATABASE_URL=" + pgtest.Start(t).Database(t), "MCPRT_KEY=" + firstKey,
		"OIDC_CLIENT_ID=gateway", "OIDC_CLIENT_SECRET=made-up-client-secret", "WIKI_TOKEN=made-up-wiki-token",
	}
	wasm, err := engine.Load(engineHome(t))
	check(t, err)
	services := awaitServices()
	config := fromTeamsGuide(t, "(?s)```toml\n(.*?)```",
		"https://mcp.acme.example", publicURL, "https://login.acme.example", services["issuer"],
		`"https://tracker.acme.example/mcp"`, fmt.Sprintf("%q\nallow_insecure_http = true", services["tracker"]),
		`"https://wiki.acme.example/mcp"`, fmt.Sprintf("%q\nallow_insecure_http = true", services["wiki"]))
	inNewHome := func(args ...string) *exec.Cmd {
		home := t.TempDir()
		check(t, build.MakeHome(home))
		check(t, engine.Install(home, wasm))
		check(t, os.WriteFile(filepath.Join(home, "config.toml"), []byte(config), 0o600))
		cmd := exec.Command(build.Binary(), args...)
		cmd.Dir, cmd.Env = home, append([]string{"HOME=" + home, "MCPRT_HOME=" + home}, env...)
		return cmd
	}

	var replicas []func() map[string]string
	for range 3 {
		replicas = append(replicas, startAnnouncing(t, inNewHome("serve", "--http", "0", "--json")))
	}
	awaitScripts := startAnnouncing(t, inNewHome("serve", "--http", "0", "--json", "--code"))
	dir := t.TempDir()
	client := writeCertificate(t, dir)
	changes := []string{"listen 443", "listen " + front, "/etc/mcprt", dir}
	for i, awaitReplica := range replicas {
		origin := strings.TrimSuffix(awaitReplica()["url"], "/mcp")
		await(t, "a replica to be ready", func() bool { return answersOK(http.DefaultClient, origin+"/readyz") })
		changes = append(changes, fmt.Sprintf("10.0.0.1%d:8931", i+1), strings.TrimPrefix(origin, "http://"))
	}
	check(t, free.Close())
	startNginx(t, dir, fromTeamsGuide(t, "(?s)```nginx\n(.*?)```", changes...))
	await(t, "nginx", func() bool { return answersOK(client, publicURL+"/readyz") })

	add := inNewHome(strings.Fields(fromTeamsGuide(t, "(?m)^mcprt (client add .*)$"))...)
	add.Stderr = t.Output()
	token, err := add.Output()
	check(t, err)

	people := exec.CommandContext(t.Context(), "node", "team.mjs", publicURL, awaitScripts()["url"])
	people.Env = append(os.Environ(), "NODE_EXTRA_CA_CERTS="+filepath.Join(dir, "tls.crt"), "CHROMIUM="+findBrowser(t),
		"PROGRAM_TOKEN="+strings.TrimSpace(string(token)), "SCREENSHOTS="+*screenshots)
	if output, err := people.CombinedOutput(); err != nil || !strings.Contains(string(output), "all is well") {
		t.Fatalf("team.mjs: %v\n%s", err, output)
	}
}

// fromTeamsGuide returns the pattern's group in the guide, with each old text replaced by the
// new text after it. An old text must be there, or the test would use an address of the guide's.
func fromTeamsGuide(t *testing.T, pattern string, oldAndNew ...string) string {
	t.Helper()
	guide, err := os.ReadFile("../../docs/guides/team.md")
	check(t, err)
	match := regexp.MustCompile(pattern).FindStringSubmatch(string(guide))
	if match == nil {
		t.Fatalf("docs/guides/team.md has no %q", pattern)
	}
	for i := 0; i < len(oldAndNew); i += 2 {
		if !strings.Contains(match[1], oldAndNew[i]) {
			t.Fatalf("docs/guides/team.md has no %s in:\n%s", oldAndNew[i], match[1])
		}
	}
	return strings.NewReplacer(oldAndNew...).Replace(match[1])
}

// startForTest runs a program until the test ends.
func startForTest(t *testing.T, cmd *exec.Cmd) {
	cmd.Stderr, cmd.SysProcAttr = t.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
}

// startAnnouncing runs a program that prints its addresses as JSON, and returns a function that waits for them.
func startAnnouncing(t *testing.T, cmd *exec.Cmd) func() map[string]string {
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	startForTest(t, cmd)
	return func() (addresses map[string]string) {
		check(t, json.NewDecoder(stdout).Decode(&addresses))
		go func() { _, _ = io.Copy(io.Discard, stdout) }()
		return addresses
	}
}

func answersOK(client *http.Client, address string) bool {
	resp, err := client.Get(address)
	return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
}

// writeCertificate writes tls.crt and tls.key for 127.0.0.1, and returns a client that trusts them.
func writeCertificate(t *testing.T, dir string) *http.Client {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "tls.key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "tls.crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return server.Client()
}

// startNginx runs nginx with its files in dir. Each response names its replica in X-Replica.
func startNginx(t *testing.T, dir, site string) {
	program, err := exec.LookPath("nginx")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/nginx")
	}
	if err != nil {
		t.Fatal("this test needs nginx")
	}
	check(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(`daemon off; master_process off; pid nginx.pid;
events {}
http {
access_log off;
client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
add_header X-Replica $upstream_addr always;
`+site+"}\n"), 0o600))
	startForTest(t, exec.Command(program, "-p", dir, "-c", "nginx.conf", "-e", "stderr"))
}
