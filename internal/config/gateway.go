package config

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/policies"
)

// A Gateway is the [gateway] table, with its defaults.
type Gateway struct {
	Storage
	Team
	Operations

	Directory      string
	Hosts, Origins []string // in lower case
	Clients        map[string]GatewayClient

	Images                                     bool
	MaxImages                                  int
	MaxRequests, MaxSessions, MaxConnections   int
	MaxImageSize, MaxRequestSize, MaxSavedSize bytesize.Size

	ListTimeout, SessionTimeout, StopTimeout, SavedTTL time.Duration
}

// A GatewayClient is a [gateway.clients.NAME] entry.
type GatewayClient struct {
	TokenEnv    string
	Restriction policies.Restriction
	// Err is the entry's first mistake, which makes the gateway refuse the client.
	Err error
}

// LoadGateway reads [gateway] from a home, and then from the extra file unless that
// is "". No project has a say in who may connect.
func LoadGateway(home, extra string) (*Gateway, error) {
	g := &Gateway{
		Directory: filepath.Join(home, "gateway"), Clients: map[string]GatewayClient{},
		Images: true, MaxImages: 8, MaxImageSize: 5 * bytesize.MiB,
		MaxRequests: 1024, MaxSessions: 1024, MaxConnections: 512, MaxRequestSize: 8 * bytesize.MiB,
		ListTimeout: 5 * time.Second, SessionTimeout: time.Hour, StopTimeout: 30 * time.Second,
		SavedTTL: 24 * time.Hour, MaxSavedSize: 2 * bytesize.GiB,
	}
	for _, path := range GatewayFiles(home, extra) {
		if err := g.load(path); err != nil && (path == extra || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
	}
	if err := g.settleTeam(); err != nil {
		return nil, err
	}
	return g, nil
}

// GatewayFiles returns the files that may hold [gateway], weakest first.
func GatewayFiles(home, extra string) []string {
	paths := []string{filepath.Join(home, TOMLFile)}
	if isTOML(extra) {
		paths = append(paths, extra)
	}
	return paths
}

func (g *Gateway) load(path string) error {
	doc, err := readDocument(files.Read, path)
	if err != nil {
		return err
	}
	root := doc.table()
	g.decode(root.table("gateway"))
	return root.err()
}

// checkGateway records the mistakes in a file's [gateway], so that commands other than serve report them too.
// It also reserves the variables that hold the table's secrets.
func (c *Config) checkGateway(root *table, scope Scope) {
	t := root.table("gateway")
	if scope != Project {
		g := &Gateway{Clients: map[string]GatewayClient{}}
		g.decode(t)
		for _, name := range g.secretVariables() {
			c.reserved[name], c.reserved[strings.ToUpper(name)] = true, true
		}
	} else if len(t.values) > 0 {
		t.fail("", "a project cannot configure the gateway", "move the table to the home's config")
	}
}

// decode overrides g, key by key. A client's entry is replaced whole.
func (g *Gateway) decode(t *table) {
	g.Directory = cmp.Or(t.path("directory"), g.Directory)
	if hosts := t.strings("hosts"); hosts != nil {
		g.Hosts = decodeHosts(t, hosts)
	}
	if origins := t.strings("origins"); origins != nil {
		g.Origins = decodeOrigins(t, origins)
	}
	g.Images = t.bool("images", g.Images)
	g.MaxImages = cmp.Or(t.count("max_images"), g.MaxImages)
	g.MaxImageSize = cmp.Or(t.size("max_image_size"), g.MaxImageSize)
	g.MaxRequests = cmp.Or(t.count("max_requests"), g.MaxRequests)
	g.MaxRequestSize = cmp.Or(t.size("max_request_size"), g.MaxRequestSize)
	g.MaxSessions = cmp.Or(t.count("max_sessions"), g.MaxSessions)
	g.MaxConnections = cmp.Or(t.count("max_connections"), g.MaxConnections)
	g.MaxSavedSize = cmp.Or(t.size("max_saved_size"), g.MaxSavedSize)
	g.SavedTTL = cmp.Or(t.duration("saved_ttl"), g.SavedTTL)
	g.ListTimeout = cmp.Or(t.duration("list_timeout"), g.ListTimeout)
	g.SessionTimeout = cmp.Or(t.duration("session_timeout"), g.SessionTimeout)
	g.StopTimeout = cmp.Or(t.duration("stop_timeout"), g.StopTimeout)
	g.Storage.decode(t)
	g.Team.decode(t)
	g.Operations.decode(t)
	for name, entry := range t.entries("clients") {
		g.Clients[name] = decodeClient(entry)
	}
	t.rejectUnknownKeys()
}

func decodeHosts(t *table, hosts []string) []string {
	for i, host := range hosts {
		u, err := url.Parse("//" + host)
		if err != nil || u.Host != host || u.Hostname() == "" || u.Port() != "" || strings.Contains(host, "*") {
			t.fail("hosts", strconv.Quote(host)+" is not a host's name", `write one such as "mcp.acme.example", without a scheme or a port`)
			continue
		}
		hosts[i] = strings.ToLower(u.Hostname())
	}
	return hosts
}

func decodeOrigins(t *table, origins []string) []string {
	for i, origin := range origins {
		origins[i] = strings.ToLower(strings.TrimSuffix(origin, "/"))
		if u, err := url.Parse(origins[i]); err != nil || u.Host == "" || u.Scheme+"://"+u.Host != origins[i] || strings.Contains(origin, "*") {
			t.fail("origins", strconv.Quote(origin)+" is not an origin", `write one such as "https://app.acme.example", without a path`)
		}
	}
	return origins
}

func decodeClient(t *table) GatewayClient {
	c := GatewayClient{TokenEnv: t.string("token_env")}
	c.Restriction = policies.Restriction{Allow: t.strings("allow"), Deny: t.strings("deny"), ReadOnly: t.bool("read_only", false)}
	t.rejectUnknownKeys()
	if !variableName.MatchString(c.TokenEnv) {
		t.fail("token_env", "missing, or not a variable's name", `name the variable that holds the client's token, such as "CI_TOKEN"`)
	}
	checkRestriction(t, c.Restriction.Allow, c.Restriction.Deny)
	c.Err = t.err()
	return c
}

func checkRestriction(t *table, allow, deny []string) {
	check := func(key string, r policies.Restriction) {
		if _, err := (rules.Restrictions{}).With(r); err != nil {
			t.failWith(key, err)
		}
	}
	check("allow", policies.Restriction{Allow: allow})
	check("deny", policies.Restriction{Deny: deny})
}
