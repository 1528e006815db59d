package fleet

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // A core must know every zone, even in an empty container.

	"github.com/robfig/cron/v3"
)

// At reports whether the window is open, and when that answer may next change.
//
// Starts follow the wall clock and the duration is elapsed time. A start that the clocks skip happens
// as they jump, and one that they repeat happens once, unless the schedule names every hour.
// A window that Spec.Validate would refuse is never open, and its next is zero.
func (w Window) At(now time.Time) (open bool, next time.Time) {
	schedule, cronErr := parseCron(w.Cron)
	zone, zoneErr := loadZone(w.Timezone)
	if cronErr != nil || zoneErr != nil {
		return false, time.Time{}
	}
	start := startAfter(*schedule, zone, now.Add(-w.Duration.Std()))
	switch {
	case start.IsZero(): // The search ends after five years, and leap days can lie eight apart.
		return false, now.AddDate(1, 0, 0)
	case start.After(now):
		return false, start.In(now.Location())
	default:
		return true, start.Add(w.Duration.Std()).In(now.Location())
	}
}

// startAfter returns the schedule's first start after t, or zero if it finds none.
func startAfter(schedule cron.SpecSchedule, zone *time.Location, t time.Time) time.Time {
	const everyHour = 1<<24 - 1
	if schedule.Hour&everyHour == everyHour {
		schedule.Location = zone
		return schedule.Next(t)
	}
	// The library would drop a skipped start and double a repeated one, so it is asked about
	// readings of the wall clock, written as UTC, in which there are no jumps.
	schedule.Location = time.UTC
	for wall := schedule.Next(t.Add(offsetAt(t, zone))); !wall.IsZero(); wall = schedule.Next(wall) {
		if start := firstReaching(wall, zone); start.After(t) {
			return start
		}
	}
	return time.Time{}
}

// firstReaching returns the first instant at which the zone's clocks show the reading or a later one.
func firstReaching(wall time.Time, zone *time.Location) time.Time {
	const day = 24 * time.Hour
	before, after := offsetAt(wall.Add(-day), zone), offsetAt(wall.Add(day), zone)
	for _, offset := range []time.Duration{before, after} {
		if instant := wall.Add(-offset); offsetAt(instant, zone) == offset {
			return instant
		}
	}
	jump, _ := wall.Add(-before).In(zone).ZoneBounds()
	return jump
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

func parseCron(text string) (*cron.SpecSchedule, error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("name the zone in timezone instead")
	}
	if fields := strings.Fields(text); len(fields) == 5 {
		fields[4] = spellOutWeekdays(fields[4])
		text = strings.Join(fields, " ")
	}
	parsed, err := cron.ParseStandard(text)
	if err != nil {
		return nil, err
	}
	schedule, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("@every has no fixed starts")
	}
	return schedule, nil
}

// zones saves reading and parsing a zone's rules on every pass.
var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	// The local zone would change with the leader.
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%q is not an IANA time zone, such as \"Europe/Berlin\" or \"UTC\"", name)
	}
	zones.Store(name, zone)
	return zone, nil
}
