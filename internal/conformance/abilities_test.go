package conformance_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/conformance"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// ableCloud is a cloud that can also stop, start and reboot. Its lists show all of that late.
type ableCloud struct {
	*cloud
	// changes, which mu guards, are in order of time for each machine, and may lie ahead.
	changes []change
}

type change struct {
	at    time.Time
	id    string
	state instance.State
	// untag names a tag that is taken off.
	untag string
}

const transition = 10 * time.Second

// vm is the template of an ableCloud.
type vm struct{ spot bool }

func (vm) Abilities() instance.Abilities { return instance.AbilitiesOf[vm]((*ableCloud)(nil)) }

func (v *vm) Validate(use instance.Use) error {
	if v.spot && (use.PowerOff || use.Suspend) {
		return errors.New("a spot VM cannot be stopped")
	}
	return nil
}

func (c *ableCloud) Create(ctx context.Context, launch instance.Launch[vm]) ([]instance.Instance, error) {
	return c.cloud.Create(ctx, instance.Launch[struct{}]{Token: launch.Token, Count: launch.Count, Tags: launch.Tags})
}

func (c *ableCloud) asOf(m instance.Instance, t time.Time) instance.Instance {
	for _, change := range c.changes {
		if change.id == m.ID && !change.at.After(t) && m.State != instance.Gone {
			m.State, m.Tags = change.state, maps.Clone(m.Tags)
			delete(m.Tags, change.untag)
		}
	}
	return m
}

func (c *ableCloud) List(ctx context.Context, filter instance.Filter) ([]instance.Instance, error) {
	found, err := c.cloud.List(ctx, filter)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range found {
		found[i] = c.asOf(found[i], time.Now().Add(-c.lag))
		found[i].Notice = map[string]instance.Notice{
			"none":                    {Kind: instance.Advice, At: found[i].LaunchedAt.Add(time.Hour)},
			"invents a kind":          {Kind: "doom", At: time.Unix(1, 0)},
			"gives no time":           {Kind: instance.Advice},
			"gives the time of lists": {Kind: instance.Advice, At: time.Now().Truncate(time.Second)},
		}[c.flaw]
	}
	if c.flaw == "hides the stopped" {
		found = slices.DeleteFunc(found, func(m instance.Instance) bool { return m.State == instance.Stopped })
	}
	return found, err
}

// each calls do with the named machines as they are now, Gone included.
func (c *ableCloud) each(method string, ids []string, do func(instance.Instance) error) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		if at := c.find(id); at >= 0 {
			err = errors.Join(err, do(c.asOf(c.machines[at], time.Now())))
		} else if c.flaw == method+" refuses absent IDs" {
			return errors.New("no such machine")
		}
	}
	return err
}

func (c *ableCloud) move(id string, through, to instance.State, untag string) {
	c.changes = append(c.changes, change{time.Now(), id, through, untag}, change{time.Now().Add(transition), id, to, ""})
}

func (c *ableCloud) halt(method string, ids []string) error {
	return c.each(method, ids, func(m instance.Instance) error {
		switch {
		case m.State == instance.Stopped && c.flaw == method+" is not idempotent":
			return errors.New("already stopped")
		case m.State != instance.Running || c.flaw == method+" does nothing":
		case c.flaw == "loses tags":
			c.move(m.ID, instance.Stopping, instance.Stopped, instance.TagRevision)
		case c.flaw == "stops a neighbour":
			c.move(c.machines[len(c.machines)-1].ID, instance.Stopping, instance.Stopped, "")
			fallthrough
		default:
			c.move(m.ID, instance.Stopping, instance.Stopped, "")
		}
		return nil
	})
}

func (c *ableCloud) PowerOff(_ context.Context, ids []string) error { return c.halt("PowerOff", ids) }
func (c *ableCloud) Suspend(_ context.Context, ids []string) error  { return c.halt("Suspend", ids) }

func (c *ableCloud) PowerOn(_ context.Context, ids []string) error {
	return c.each("PowerOn", ids, func(m instance.Instance) error {
		switch {
		case m.State == instance.Stopping && c.flaw != "drops an early start":
			return sdk.Errorf(sdk.Busy, "still stopping")
		case m.State == instance.Running && c.flaw == "PowerOn is not idempotent":
			return errors.New("already running")
		case m.State == instance.Gone && c.flaw == "starts the destroyed":
			c.machines[c.find(m.ID)].State = instance.Running
		case m.State == instance.Stopped && c.flaw == "stays warming":
			c.move(m.ID, instance.Pending, instance.Running, "")
		case m.State == instance.Stopped:
			c.move(m.ID, instance.Pending, instance.Running, instance.TagWarming)
		}
		return nil
	})
}

func (c *ableCloud) Reboot(_ context.Context, ids []string) error {
	return c.each("Reboot", ids, func(m instance.Instance) error {
		switch {
		case c.flaw == "stops to reboot":
			c.move(m.ID, instance.Stopped, instance.Running, "")
		case m.State == instance.Running || c.flaw == "reboots the stopped":
			c.move(m.ID, instance.Pending, instance.Running, "")
		}
		return nil
	})
}

func (c *ableCloud) Destroy(ctx context.Context, ids []string) error {
	if c.flaw == "cannot destroy the stopped" {
		// Only the first try fails, so that the suite can clean up.
		if err := c.each("Destroy", ids, func(m instance.Instance) error {
			if m.State != instance.Stopped {
				return nil
			}
			c.move(m.ID, instance.Running, instance.Running, "")
			return errors.New("it is not running")
		}); err != nil {
			return err
		}
	}
	return c.cloud.Destroy(ctx, ids)
}

func (c *ableCloud) Logs(_ context.Context, id string) (output []byte, _ error) {
	if c.flaw == "invents logs" {
		return []byte("hello"), nil
	}
	err := c.each("Logs", []string{id}, func(m instance.Instance) error {
		if c.flaw == "has no logs once "+string(m.State) {
			return errors.New("not ready")
		}
		output = []byte("hello")
		return nil
	})
	return output, err
}

var abilityFlaws = map[string]verdict{
	"none":                        {},
	"PowerOff does nothing":       {"power", "to be stopped"},
	"PowerOff refuses absent IDs": {"power", "PowerOff failed: no such machine"},
	"PowerOff is not idempotent":  {"power", "already stopped"},
	"PowerOn refuses absent IDs":  {"power", "PowerOn failed: no such machine"},
	"PowerOn is not idempotent":   {"power", "already running"},
	"hides the stopped":           {"power", "though it was not destroyed"},
	"loses tags":                  {"power", "the stopped instance"},
	"stays warming":               {"power", "the running instance"},
	"stops a neighbour":           {"power", "should have stayed running"},
	"drops an early start":        {"power", "to be running"},
	"cannot destroy the stopped":  {"power", "Destroy failed: it is not running"},
	"starts the destroyed":        {"power", "came back"},
	"Suspend does nothing":        {"suspend", "to be stopped"},
	"Suspend is not idempotent":   {"suspend", "Suspend failed: already stopped"},
	"Reboot refuses absent IDs":   {"reboot", "no such machine"},
	"stops to reboot":             {"reboot", "listed as stopped during its reboot"},
	"reboots the stopped":         {"reboot", "should have stayed stopped"},
	"Logs refuses absent IDs":     {"logs", "Logs of an absent instance failed"},
	"invents logs":                {"logs", "never existed"},
	"has no logs once stopped":    {"logs", "Logs of a stopped instance failed"},
	"has no logs once gone":       {"logs", "Logs of a destroyed instance failed"},
	"invents a kind":              {"notices", `unknown kind "doom"`},
	"gives no time":               {"notices", "has no time"},
	"gives the time of lists":     {"notices", "between two lists"},
}

func TestFlawedAbilitiesAreExplained(t *testing.T) {
	eachFlaw(t, abilityFlaws, func(t *testing.T, flaw string, verdict verdict) {
		c := &ableCloud{cloud: newCloud(flaw, 2*time.Second)}
		verdict.expect(t, conformance.InstanceSuite(c, vm{}))
		assert.Equal(t, []string{bystander}, c.living(), "it cleans up its own, and only its own")
	})
}

func TestAUseThatTheTemplateRefusesIsSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &ableCloud{cloud: newCloud("PowerOff does nothing", 0)}
		skipped := map[string]string{}
		require.NoError(t, conformance.InstanceSuite(c, vm{spot: true}).Run(t.Context(), func(r conformance.Result) { skipped[r.Check] = r.Skipped }))
		for _, check := range []string{"power", "suspend"} {
			assert.Contains(t, skipped[check], "a spot VM cannot be stopped")
		}
		assert.Empty(t, skipped["reboot"]+skipped["logs"])
	})
}

// undeclared can reboot, which its template does not say.
type undeclared struct{ *cloud }

func (undeclared) Reboot(context.Context, []string) error { return nil }

func TestATemplateMustDeclareWhatItsProviderOffers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		verdict{"declared", "offers Reboot, but"}.expect(t, conformance.InstanceSuite(undeclared{newCloud("none", 0)}, struct{}{}))
		unable := struct{ instance.Provider[vm] }{&ableCloud{cloud: newCloud("none", 0)}}
		verdict{"declared", "declares PowerOff, but"}.expect(t, conformance.InstanceSuite(unable, vm{}))
	})
}
