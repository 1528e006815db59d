package mock

import "github.com/remuda/remuda/sdk"

func (c *cloud) planPowerOff(ids []string, settings Settings) ([]entry, error) {
	return c.toThoseOn(ids, entry{Op: opPowerOff, StoppedAt: stamp{c.now.Add(settings.StopTime)}}), nil
}

func (c *cloud) planSuspend(ids []string, settings Settings) ([]entry, error) {
	return c.toThoseOn(ids, entry{Op: opPowerOff, Suspended: true, StoppedAt: stamp{c.now.Add(settings.StopTime)}}), nil
}

func (c *cloud) planReboot(ids []string, settings Settings) ([]entry, error) {
	return c.toThoseOn(ids, entry{Op: opReboot, RunningAt: stamp{c.now.Add(settings.BootTime)}}), nil
}

// toThoseOn repeats a change for each of the named machines that is pending or running.
func (c *cloud) toThoseOn(ids []string, change entry) (entries []entry) {
	for _, m := range c.living(ids) {
		if m.power == poweredOn {
			change.ID = m.id
			entries = append(entries, change)
		}
	}
	return entries
}

// planPowerOn returns the entries that start the stopped machines of a batch, or refuses all of it.
func (c *cloud) planPowerOn(ids []string, settings Settings) ([]entry, error) {
	var entries []entry
	wanted := map[string]int{}
	for _, m := range c.living(ids) {
		if m.power == poweredOn {
			continue
		}
		if !m.stoppedBy(c.now) {
			return nil, sdk.Errorf(sdk.Busy, "%s is still stopping", m.id)
		}
		zone := m.zone()
		wanted[zone]++
		if limit, limited := c.limit(zone, settings); limited && c.inZone[zone]+wanted[zone] > limit {
			return nil, sdk.Errorf(sdk.NoCapacity, "zone %q has no room to start %s", zone, m.id)
		}
		entries = append(entries, entry{Op: opPowerOn, ID: m.id, RunningAt: stamp{c.now.Add(settings.StartTime)}})
	}
	return entries, nil
}
