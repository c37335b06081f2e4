package guests

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files/diskcache"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// describe is the Extism export that gives the manifest.
const describe = "describe"

// These keep small the work that a manifest causes on every call.
const (
	maxManifest     = 1 << 20
	maxSettings     = 256
	maxPatterns     = 256
	maxPatternBytes = 8 << 10
)

// A Manifest is what a guest says of itself. It is never changed.
type Manifest struct {
	// Description and URL are for people. Nothing connects to this URL.
	Description, URL string
	// Version is the author's name for this release, or "". Nothing is decided by it.
	Version string
	// Settings holds the JSON Schema of each setting, by name. A setting with no default is
	// required. It is nil for an Extism module that declares none, which is given any.
	Settings map[string]json.RawMessage
	// Extism and Imports are facts about the module, not its own claims.
	Extism  bool
	Imports []string

	Operations []Operation
	// Handles and Hides are patterns of the server's tools.
	Handles, Hides []string
	// Asked is nil for an Extism module that has no manifest.
	Asked *policies.Access

	byName    map[string]*Operation
	annotated bool // some operation says whether it is read-only or destructive
}

// An Operation is a tool that a guest provides.
type Operation struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	// OutputSchema describes the operation's value. It is nil if the guest gave none.
	OutputSchema json.RawMessage `json:"output_schema"`
	// ReadOnly is a promise that the gate enforces: the operation can call only read-only tools.
	ReadOnly bool `json:"read_only"`
	// Destructive is a hint for callers. It is nil if the guest did not say.
	Destructive *bool `json:"destructive"`
	// Extends names a server's tool whose schema types undeclared arguments.
	Extends string `json:"extends"`
}

// Operation returns the named operation, or nil.
func (m *Manifest) Operation(name string) *Operation { return m.byName[name] }

// Writes reports whether the named operation is known not to be read-only. Nothing is known
// of the operations of a guest that annotates none.
func (m *Manifest) Writes(name string) bool {
	op := m.byName[name]
	return m.annotated && op != nil && !op.ReadOnly
}

// builtinManifests holds a *Manifest for each service's name, and one for "".
var builtinManifests sync.Map

// BuiltinManifest returns the manifest of a built-in service, or the generic guest's for "".
// It loads no module.
func BuiltinManifest(service string) *Manifest {
	if known, ok := builtinManifests.Load(service); ok {
		return known.(*Manifest)
	}
	m := &Manifest{Asked: &policies.Access{}}
	if service != "" {
		m, _ = description{Manifest: integrations.Manifest(service)}.parse() // a test parses each
	}
	builtinManifests.Store(service, m)
	return m
}

// A description is all that is learnt by running a module, as it is cached.
type description struct {
	Format   int             `json:"format"`
	Manifest json.RawMessage `json:"manifest,omitempty"`
	Extism   bool            `json:"extism"`
	Entries  []string        `json:"entries"`
	Imports  []string        `json:"imports"`
}

// descriptionFormat changes with what counts as an Extism module's entry.
const descriptionFormat = 1

// Manifest returns the guest's manifest when it goes by the given name. It is
// cached by content and name, so that listing tools compiles nothing. parent is the lease
// of the script that needs the manifest, or nil.
func (g *Guest) Manifest(ctx context.Context, name string, limits policies.Limits, parent *quota.Lease) (*Manifest, error) {
	if known, ok := g.manifests.Load(name); ok {
		return known.(*Manifest), nil
	}
	if last, ok := g.failures.Load(manifestKey{name, limits}); ok && time.Since(last.(recentFailure).at) < failureLifetime {
		return nil, last.(recentFailure).err
	}
	m, err := g.loadManifest(ctx, name, limits, parent)
	if err == nil {
		g.manifests.Store(name, m)
	} else if ctx.Err() == nil && !g.builtin && !errors.Is(err, fault.Capacity) { // or each call would wait for the compute_timeout again
		g.failures.Store(manifestKey{name, limits}, recentFailure{err, time.Now()})
	}
	return m, err
}

// A recentFailure is why a module could not describe itself. It is forgotten after
// failureLifetime, since a busy machine may have been the cause.
type recentFailure struct {
	err error
	at  time.Time
}

const failureLifetime = time.Minute

// A manifestKey is all that a module's description may depend on.
type manifestKey struct {
	name   string
	limits policies.Limits
}

func (g *Guest) loadManifest(ctx context.Context, name string, limits policies.Limits, parent *quota.Lease) (*Manifest, error) {
	cache := diskcache.At[description](g.cacheDir(""), "manifest."+name)
	if d, cached := cache.Load(); cached && d.Format == descriptionFormat {
		if m, err := d.parse(); err == nil {
			return m, nil
		}
	}
	d, err := g.describe(ctx, name, limits, parent)
	if err != nil {
		return nil, err
	}
	m, err := d.parse()
	if err != nil {
		return nil, fault.New(fault.GuestFault, "the guest's manifest is unusable: %s", fault.Excerpt(err.Error(), 300)).
			WithHint("it is a JSON object with any of description, version, url, settings, operations, handles, hides, servers and resources")
	}
	cache.Store(d)
	return m, nil
}

func (g *Guest) describe(ctx context.Context, name string, limits policies.Limits, parent *quota.Lease) (description, error) {
	module, err := g.compile(ctx, limits)
	if err != nil {
		return description{}, err
	}
	d := description{Format: descriptionFormat, Extism: module.Extism, Entries: module.Entries, Imports: module.Imports}
	if d.Extism && !slices.Contains(d.Entries, describe) {
		return d, nil
	}
	out, err := g.run(ctx, module, Job{Request: host.Request{Server: name, Name: describe, Lease: parent}, Limits: limits}, message(describe, name))
	if err != nil {
		e := fault.Wrap(err, fault.GuestFault, "describing itself")
		if e.Kind != fault.Limit && e.Kind != fault.Capacity && ctx.Err() == nil {
			e.Kind = fault.GuestFault
		}
		return d, e
	}
	d.Manifest = out.JSON
	if d.Manifest == nil {
		d.Manifest = rawjson.String(out.Text)
	}
	return d, nil
}

// The length is checked separately, since a counted repeat would slow every start-up.
var operationName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)

func validOperationName(name string) bool { return len(name) <= 128 && operationName.MatchString(name) }

func (d description) parse() (*Manifest, error) {
	var written struct {
		Description string                     `json:"description"`
		URL         string                     `json:"url"`
		Version     json.RawMessage            `json:"version"`
		Settings    map[string]json.RawMessage `json:"settings"`
		Operations  []Operation                `json:"operations"`
		Handles     []string                   `json:"handles"`
		Hides       []string                   `json:"hides"`
		policies.Access
	}
	m := &Manifest{Extism: d.Extism, Imports: d.Imports, byName: map[string]*Operation{}}
	if d.Manifest != nil || !d.Extism {
		if !rawjson.IsObject(d.Manifest) || len(d.Manifest) > maxManifest {
			return nil, errors.New("it is not a JSON object of at most 1 MiB")
		}
		if err := json.Unmarshal(d.Manifest, &written); err != nil {
			return nil, err
		}
		m.Operations, m.Handles, m.Hides, m.Asked = written.Operations, written.Handles, written.Hides, &written.Access
		m.Description, m.URL = written.Description, written.URL
		m.Version, m.Settings = versionText(written.Version), written.Settings
	}
	lists := slices.AppendSeq(slices.Collect(maps.Values(written.Servers)), maps.Values(written.Resources))
	patterns := slices.Concat(append(lists, m.Handles, m.Hides)...)
	if len(lists) > maxPatterns || len(patterns) > maxPatterns || len(strings.Join(patterns, "")) > maxPatternBytes {
		return nil, fmt.Errorf("it has more than %d servers or patterns, or %d bytes of patterns", maxPatterns, maxPatternBytes)
	}
	for _, server := range slices.AppendSeq(slices.Collect(maps.Keys(written.Servers)), maps.Keys(written.Resources)) {
		if err := config.CheckName(server); err != nil {
			return nil, err
		}
	}
	for _, pattern := range patterns {
		if !rules.ValidPattern(pattern) {
			return nil, fmt.Errorf("%q is not a valid pattern", pattern)
		}
	}
	if err := checkSettings(m.Settings); err != nil {
		return nil, err
	}
	if d.Extism {
		m.Operations, m.Handles = exported(d.Entries, m.Operations), nil
	} else if m.Settings == nil {
		m.Settings = map[string]json.RawMessage{}
	}
	for i := range m.Operations {
		op := &m.Operations[i]
		if !validOperationName(op.Name) || m.byName[op.Name] != nil {
			return nil, fmt.Errorf("the operation name %q is repeated, or is not 1 to 128 of A-Z, a-z, 0-9, ., _ and -", fault.Excerpt(op.Name, 140))
		}
		m.byName[op.Name] = op
		if !rawjson.IsObject(op.InputSchema) {
			op.InputSchema = json.RawMessage(`{"type":"object"}`)
		}
		if !rawjson.IsObject(op.OutputSchema) {
			op.OutputSchema = nil
		}
		if op.ReadOnly && op.Destructive != nil && *op.Destructive {
			return nil, fmt.Errorf("the operation %s is both read-only and destructive", op.Name)
		}
		m.annotated = m.annotated || op.ReadOnly || op.Destructive != nil
	}
	return m, nil
}

func checkSettings(settings map[string]json.RawMessage) error {
	if len(settings) > maxSettings {
		return fmt.Errorf("it has more than %d settings", maxSettings)
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !validOperationName(name) {
			return fmt.Errorf("the setting name %q is not 1 to 128 of A-Z, a-z, 0-9, ., _ and -", fault.Excerpt(name, 140))
		} else if !rawjson.IsObject(settings[name]) {
			return fmt.Errorf(`the setting %s is not a JSON Schema, such as {"type":"string","default":"core"}`, name)
		}
	}
	return nil
}

// versionText returns a version that was written as a string or a number, and otherwise "".
func versionText(written json.RawMessage) string {
	const maxVersion = 64
	var number json.Number
	if json.Unmarshal(written, &number) == nil {
		return fault.Excerpt(number.String(), maxVersion)
	}
	return fault.Excerpt(rawjson.Text(written), maxVersion)
}
