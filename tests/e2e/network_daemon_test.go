//go:build unix

package e2e

import (
	"strings"
	"testing"
)

func TestACompanysNetworkThroughTheDaemon(t *testing.T) {
	k := newKeeper(t)
	k.write("config.toml", k.entry("local")+"inherit_env = [\"AWS_*\"]\n")
	k = k.with("ALL_PROXY="+k.behindCompanyProxy(), "NODE_EXTRA_CA_CERTS=ca.pem")
	k.run("daemon", "start")
	k.shows(`{"id":1}`, "call", "acme", "echo", "id=1")
	for _, profile := range []string{"AWS_PROFILE=dev", "AWS_PROFILE=prod"} {
		k.with(profile).shows(profile, "call", "local", "whoami")
	}
	if status := k.run("daemon", "status", "--json"); !strings.Contains(status, `"server":"acme"`) || strings.Count(status, `"server":"local"`) != 2 {
		t.Errorf("the daemon keeps %s", status)
	}
	k.with("NODE_EXTRA_CA_CERTS=other.pem").shows("another NODE_EXTRA_CA_CERTS", "daemon", "status")
	k.checkHomeLacksNetworkSecret()
}

func TestListHidesAKeyThatIsWrittenInThePath(t *testing.T) {
	u := newUser(t)
	u.run("add", "acme", "https://mcp.acme.example/s/Zk3x9Qw2Lm8Np4Rt7Vb1/mcp")
	u.shows("https://mcp.acme.example/s/***/mcp", "list", "--json")
}
