package mock

import (
	"fmt"
	"maps"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

// after returns the condition that an entry leaves, and when that changes again by itself, if it does.
func (c *condition) after(e entry) (_ *condition, sequel time.Time, _ error) {
	next := *c
	next.since, next.prior, next.remark, next.booted = e.Time.Time, c, "", false
	switch e.Op {
	case opDestroy:
		next.remark, next.goneAt, sequel = "shutting down to be destroyed", e.GoneAt.Time, e.GoneAt.Time
	case opKill:
		next.remark, next.killed, next.goneAt = "killed", true, e.Time.Time
	case opStop:
		next.remark, next.power, next.settledAt = stopDetails[preempted], preempted, e.Time.Time
	case opPowerOff:
		next.remark, next.power = "powering off", poweredOff
		if e.Suspended {
			next.remark, next.power = "suspending", suspended
		}
		next.settledAt, sequel = e.StoppedAt.Time, e.StoppedAt.Time
	case opPowerOn:
		if next.remark = "resuming"; c.power != suspended {
			next.remark, next.booted = "powering on", true
		}
		next.power, next.settledAt, sequel = poweredOn, e.RunningAt.Time, e.RunningAt.Time
		if _, warming := c.tags[instance.TagWarming]; warming {
			next.tags = maps.Clone(c.tags)
			delete(next.tags, instance.TagWarming)
		}
	case opReboot:
		next.remark, next.booted, next.impaired = "rebooting", true, c.lasting
		next.settledAt, sequel = e.RunningAt.Time, e.RunningAt.Time
	case opImpair:
		next.remark, next.impaired, next.lasting = failingCheck, true, c.lasting || e.Lasting
	case opHeal:
		next.remark, next.impaired, next.lasting = "passing the cloud's status check", false, false
	case opNotice:
		next.remark = fmt.Sprintf("notice of %s at %s", e.Kind, e.At.Format(consoleTime))
		next.notice, sequel = &instance.Notice{Kind: e.Kind, At: e.At.Time}, e.At.Time
	case opPrint:
		next.remark = e.Text
	case opProtect, opUnprotect:
		next.protected = e.Op == opProtect
	case opHide, opShow:
		next.hidden = e.Op == opHide
	case opTag:
		next.tags = map[string]string{}
		maps.Copy(next.tags, c.tags)
		maps.Copy(next.tags, e.Tags)
	default:
		return nil, sequel, fmt.Errorf("unknown op %q; upgrade the plugin, or use another dir", e.Op)
	}
	return &next, sequel, nil
}
