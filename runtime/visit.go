package runtime

import (
	"context"
	"strings"
	"time"

	"github.com/mcprt/mcprt/hostfuncs"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/policies"
)

// A visit is one use of an integration: a call, a read or a listing.
type visit struct {
	*integration
	runtime  *Runtime
	guest    *guests.Guest
	manifest *guests.Manifest
	gate     *hostfuncs.Gate
}

// with runs use on a visit to the named integration, and gives any error its
// final form.
func with[T any](ctx context.Context, r *Runtime, name string, use func(context.Context, *visit) (T, error)) (T, error) {
	var none T
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return none, err
	}
	defer leave()
	in := r.find(name)
	if in == nil {
		return none, r.unknown(name)
	}
	if in.ungranted != nil {
		r.warn(in.ungranted)
	}
	if err := r.check(in); err != nil {
		return none, err
	}

	v := &visit{integration: in, runtime: r}
	if err := v.prepare(ctx); err != nil {
		return none, v.explain(err)
	}
	value, err := use(ctx, v)
	if err != nil {
		return none, v.explain(err)
	}
	return value, nil
}

// prepare finds the guest and its manifest, and from them its rights.
func (v *visit) prepare(ctx context.Context) (err error) {
	began, loader, limits := time.Now(), v.runtime.guests, v.limits(v.entry.Limits)
	v.manifest = guests.Generic()
	if v.skill == nil {
		v.guest = loader.Builtin()
	} else {
		if v.guest, err = loader.File(v.skill.Path, v.folder.Read, limits.ModuleSize); err != nil {
			return err
		}
		if pin := v.entry.SHA256; pin != "" && pin != v.guest.SHA256 {
			return fault.New(fault.Denied, "%s is not the module that was granted: its sha256 is %s", v.skill.Path, v.guest.SHA256).
				WithHint("if you trust it, change sha256 under [integrations.%s] in %s", v.name, v.entry.File)
		}
	}
	if v.skill != nil || v.service {
		if v.manifest, err = v.guest.Manifest(ctx, v.name, limits); err != nil {
			return err
		}
	}
	v.gate = &hostfuncs.Gate{
		Rights:  policies.Rights{Integration: v.name, Asked: v.manifest.Asked, Granted: v.entry.Grant, GrantFile: v.entry.File},
		Servers: v.runtime.server,
		Began:   began,
		Log:     v.runtime.log.With("integration", v.name),
	}
	return nil
}

// generic returns the guest for what the integration's own does not handle. A
// skill's limits are the skill's, and may be too tight for it.
func (v *visit) generic() (*guests.Guest, policies.Limits) {
	if v.skill != nil {
		return v.runtime.guests.Builtin(), v.limits(policies.Limits{})
	}
	return v.guest, v.limits(v.entry.Limits)
}

// explain says which integration failed, and where its limits are set.
func (v *visit) explain(err error) error {
	e := fault.From(err, fault.GuestFault)
	switch {
	case e.Hint != "":
	case e.Kind == fault.Limit:
		e = e.WithHint("to allow more, raise that limit under [integrations.%s] in %s", v.name, v.entry.File)
	case e.Kind == fault.GuestFault:
		e = e.WithHint("this is a fault in the guest; --verbose shows what it printed")
	}
	if e.Kind != fault.Config && !strings.HasPrefix(e.Message, v.name+": ") && !strings.HasPrefix(e.Message, v.name+" ") {
		e = e.In(v.name)
	}
	return e
}
