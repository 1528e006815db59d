package registry

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
	"github.com/remuda/remuda/sdk/state"
)

// Unreachable is the role of a core that has stopped or has not been heard from.
const Unreachable = "unreachable"

const (
	beatInterval = 2 * time.Second
	// A leader's heartbeat lists every group, so it comes less often where there are thousands.
	beatIntervalPerGroup = time.Millisecond
	maxBeatInterval      = staleAfter / 3
	// News brings a heartbeat forward, but the more groups it lists, the less so.
	minBeatGap      = 50 * time.Millisecond
	beatGapPerGroup = 2 * time.Millisecond
	// staleAfter is the silence that makes a core unreachable and a status unknown.
	staleAfter = 15 * time.Second
	// dropAfter is the silence after which a core is forgotten.
	dropAfter = time.Hour
)

func recent(t, now time.Time) bool { return !t.IsZero() && now.Sub(t) < staleAfter }

// heldCore is a core's last heartbeat. Its times are on this core's clock.
type heldCore struct {
	status    *fleet.CoreStatus
	arrivedAt time.Time
	// heardAt is the last arrival that showed the core to be alive.
	heardAt time.Time
	// loaded marks a heartbeat that was already in the state when this core started.
	loaded bool
}

// Announce sends this core's heartbeat early, because its role or plugins have changed.
func (r *Registry) Announce() { r.beatDue.ring() }

// Self describes this core as its heartbeat does.
func (r *Registry) Self() fleet.CoreStatus {
	status := r.self()
	status.SeenAt = time.Now().UTC()
	for i := range status.Plugins {
		if plugin := &status.Plugins[i]; plugin.Kind == "state" {
			plugin.Problem = cmp.Or(plugin.Problem, r.Health().Problem)
		}
	}
	return status
}

// beat sends heartbeats until ctx ends.
func (r *Registry) beat(ctx context.Context) {
	retry := r.retrier("sending a heartbeat")
	for ctx.Err() == nil {
		beat := heartbeat{Core: r.Self()}
		// A leader that cannot see the state cannot keep it right, so it stands by nothing.
		if publisher := r.publisher.Load(); publisher != nil && r.live.Load() {
			beat.Observed = publisher.observations()
		}
		err := r.putHeartbeat(ctx, beat)
		if silent := r.mirror.silentCores(time.Now()); err == nil && len(silent) > 0 {
			err = r.delete(ctx, silent)
		}
		if retry.after(ctx, err); err != nil {
			continue
		}
		groups := time.Duration(len(beat.Observed))
		interval := min(max(beatInterval, groups*beatIntervalPerGroup), maxBeatInterval)
		gap := min(minBeatGap+groups*beatGapPerGroup, interval)
		pause.For(ctx, gap)
		select {
		case <-r.beatDue:
		case <-time.After(interval - gap):
		case <-ctx.Done():
		}
	}
}

func (r *Registry) putHeartbeat(ctx context.Context, beat heartbeat) error {
	value, err := encode(beat)
	if err != nil {
		return err
	}
	r.lastBeat.Store(&sentBeat{beat, value})
	_, err = r.put(ctx, []state.Record{{Key: kindCore.key(beat.Core.Name), Value: value}})
	return err
}

type sentBeat struct {
	heartbeat
	value []byte
}

func (r *Registry) decodeHeartbeat(value []byte) (*heartbeat, error) {
	if sent := r.lastBeat.Load(); sent != nil && bytes.Equal(sent.value, value) {
		return &sent.heartbeat, nil
	}
	return decode[heartbeat](value)
}

// age tells readers of statuses that have gone stale, since no update will.
func (r *Registry) age(ctx context.Context) {
	for pause.For(ctx, time.Second) {
		if r.mirror.expire(time.Now()) {
			r.changed.fire()
		}
	}
}

func (m *mirror) expire(now time.Time) (changed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, group := range m.groups {
		if group.shownFresh && !group.fresh(now) {
			group.shownFresh, changed = false, true
		}
	}
	return changed
}

// putHeartbeat reports whether a status changed. The caller holds the lock.
func (m *mirror) putHeartbeat(name string, beat *heartbeat, loaded bool, now time.Time) bool {
	core := m.cores[name]
	if core == nil {
		core = &heldCore{}
		m.cores[name] = core
	}
	if beat == nil {
		*core = heldCore{arrivedAt: now}
		return false
	}
	if core.status != nil && core.status.SeenAt.Equal(beat.Core.SeenAt) {
		core.status = &beat.Core
		return false
	}
	// A dead core's last heartbeat arrives too, when this one joins or a partition heals. So one arrival
	// proves life only if its time is plausible. A core whose clock is off proves it by the next.
	plausible := now.Sub(beat.Core.SeenAt).Abs() < staleAfter
	alive := !loaded && (plausible || !core.loaded && recent(core.arrivedAt, now))
	core.status, core.arrivedAt, core.loaded = &beat.Core, now, loaded
	if alive {
		core.heardAt = now
		if beat.Observed != nil {
			m.leaderHeardAt = now
		}
	}
	return m.confirm(beat.Observed, alive, now)
}

// confirm applies a leader's observations to the statuses that they were made of.
func (m *mirror) confirm(observed map[string]observation, alive bool, now time.Time) (changed bool) {
	for name, seen := range observed {
		group := m.groups[name]
		if group == nil || group.record == nil || group.record.Digest != seen.Digest {
			continue
		}
		at := &group.record.Status.ObservedAt
		if alive && !seen.At.Equal(*at) || seen.At.After(*at) {
			*at, changed = seen.At, true
		}
		if alive {
			changed = changed || !group.fresh(now)
			group.confirmedAt, group.shownFresh = now, true
		}
	}
	return changed
}

// silentCores returns the keys of the cores that are due to be forgotten.
func (m *mirror) silentCores(now time.Time) []string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var keys []string
	for name, core := range m.cores {
		if now.Sub(core.arrivedAt) > dropAfter {
			keys = append(keys, kindCore.key(name))
		}
	}
	return keys
}
