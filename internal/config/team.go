package config

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// A Team is the part of [gateway] that says who may call.
type Team struct {
	// PublicURL is where people and their clients reach the gateway, or "". It is an origin, in lower case.
	PublicURL string
	OIDC      *OIDC // nil without [gateway.oidc]
	Groups    map[string]Group
	MaxUsers  int
}

// OIDC is the [gateway.oidc] table, with its defaults.
type OIDC struct {
	Issuer, Audience, GroupsClaim string
	Scopes                        []string
	// GroupsTTL is how long personal tokens work after the issuer has last vouched for their owner.
	GroupsTTL time.Duration

	clientID, clientSecret string // with their placeholders
}

// A Group is a [gateway.groups.NAME] entry.
type Group struct {
	Allow, Deny []string
	Rate        Rate
}

// A Rate is a number of calls in each period. The zero Rate is no limit.
type Rate struct {
	Calls int
	Per   time.Duration
}

var ratePeriods = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}

func (r Rate) String() string {
	for unit, period := range ratePeriods {
		if period == r.Per {
			return strconv.Itoa(r.Calls) + "/" + unit
		}
	}
	return "none"
}

func (r Rate) perSecond() float64 { return float64(r.Calls) / max(r.Per.Seconds(), 1) }

// HasGroups reports whether groups decide what an added client may use.
func (team *Team) HasGroups() bool { return team.OIDC != nil || len(team.Groups) > 0 }

// Rights returns what the groups allow, less what any denies, and the highest of the rates that they set.
func (team *Team) Rights(groups []string) (rights policies.Restriction, rate Rate) {
	rights.Allow = []string{} // nil would allow everything
	for _, name := range groups {
		group := team.Groups[name]
		rights.Allow, rights.Deny = append(rights.Allow, group.Allow...), append(rights.Deny, group.Deny...)
		if group.Rate.perSecond() > rate.perSecond() {
			rate = group.Rate
		}
	}
	return rights, rate
}

// Client returns the id and the secret with which the gateway's pages sign people in. Either may be empty.
func (o *OIDC) Client(lookUp func(string) (string, bool)) (id string, secret auth.Secret, _ error) {
	r := resolver{server: &Server{Scope: Project}, env: Environment{LookupEnv: lookUp}}
	id, secret = r.expand("client_id", o.clientID), auth.NewSecret(r.expand("client_secret", o.clientSecret))
	if r.err != nil {
		return id, secret, fault.New(fault.Config, "gateway.oidc: client_id or client_secret needs a variable that is not set").WithFix(r.err.Fix)
	}
	return id, secret, nil
}

// IsSecureURL reports whether text is an https address, or an http one on this machine.
func IsSecureURL(text string) bool {
	problem, _ := checkURL(text, isLoopbackHTTP(text))
	return problem == ""
}

func (team *Team) decode(t *table) {
	if address := t.string("public_url"); address != "" {
		team.PublicURL = decodePublicURL(t, address)
	}
	team.MaxUsers = cmp.Or(t.count("max_users"), team.MaxUsers)
	if oidc := t.table("oidc"); oidc.values != nil {
		team.OIDC = cmp.Or(team.OIDC, &OIDC{GroupsClaim: "groups", GroupsTTL: 7 * 24 * time.Hour})
		team.OIDC.decode(oidc)
	}
	// A mistake in one group is a mistake in the whole table, since that group may be the one that denies.
	groups := t.table("groups")
	for _, name := range groups.keys() {
		if team.Groups == nil {
			team.Groups = map[string]Group{}
		}
		team.Groups[name] = decodeGroup(groups.table(name))
	}
}

func decodePublicURL(t *table, address string) string {
	origin := strings.ToLower(strings.TrimSuffix(address, "/"))
	u, err := url.Parse(origin)
	if err != nil || !IsSecureURL(origin) || u.Scheme+"://"+u.Host != origin {
		t.fail("public_url", strconv.Quote(address)+" is not an https address without a path", `write one such as "https://mcp.acme.example"; http is only for loopback`)
		return ""
	}
	return strings.TrimSuffix(origin, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
}

func (o *OIDC) decode(t *table) {
	if issuer := t.string("issuer"); issuer != "" {
		o.Issuer = issuer
		t.require(IsSecureURL(issuer) && !strings.ContainsAny(issuer, "?#") && !strings.Contains(issuer, "/.well-known/"), "issuer",
			strconv.Quote(issuer)+" is not an issuer's https address", `it as the iss claim of a token has it, such as "https://login.acme.example"`)
	}
	o.Audience = cmp.Or(t.string("audience"), o.Audience)
	o.clientID = cmp.Or(t.string("client_id"), o.clientID)
	o.clientSecret = cmp.Or(t.string("client_secret"), o.clientSecret)
	o.GroupsClaim = cmp.Or(t.string("groups_claim"), o.GroupsClaim)
	o.GroupsTTL = cmp.Or(t.duration("groups_ttl"), o.GroupsTTL)
	if scopes := t.strings("scopes"); scopes != nil {
		o.Scopes = scopes
	}
	t.rejectUnknownKeys()
}

func decodeGroup(t *table) Group {
	group := Group{Allow: t.strings("allow"), Deny: t.strings("deny")}
	checkRestriction(t, group.Allow, group.Deny)
	if rate := t.string("rate"); t.has("rate") {
		calls, unit, _ := strings.Cut(rate, "/")
		n, err := strconv.ParseInt(calls, 10, 32)
		group.Rate = Rate{int(n), ratePeriods[unit]}
		t.require(err == nil && n > 0 && group.Rate.Per > 0, "rate", strconv.Quote(rate)+" is not a rate", `calls for each s, m, h or d, such as "600/m"`)
	}
	t.rejectUnknownKeys()
	return group
}

// settleTeam checks and fills in what may come from more than one file.
func (g *Gateway) settleTeam() error {
	g.MaxUsers = cmp.Or(g.MaxUsers, 50_000)
	if u, _ := url.Parse(g.PublicURL); g.PublicURL != "" { // it has been parsed before
		g.Hosts, g.Origins = append(slices.Clip(g.Hosts), u.Hostname()), append(slices.Clip(g.Origins), g.PublicURL)
	}
	switch o := g.OIDC; {
	case o == nil:
	case o.Issuer == "":
		return fault.New(fault.Config, "[gateway.oidc] has no issuer").WithHint(`add one, such as issuer = "https://login.acme.example"`)
	case g.PublicURL == "":
		return fault.New(fault.Config, "[gateway.oidc] needs the address at which clients reach the gateway").
			WithHint(`add it under [gateway], such as public_url = "https://mcp.acme.example"`)
	case o.clientSecret != "" && o.clientID == "":
		return fault.New(fault.Config, "[gateway.oidc] has a client_secret, but no client_id").WithHint("add the id under which the issuer knows the gateway")
	default:
		o.Audience = cmp.Or(o.Audience, g.PublicURL+"/mcp")
	}
	return nil
}
