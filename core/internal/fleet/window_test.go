package fleet

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWindowAt(t *testing.T) {
	in := func(zone, cron string, length time.Duration) Window {
		return Window{Cron: cron, Duration: Duration(length), Timezone: zone}
	}
	// In 2026 Berlin skips 02:00 to 03:00 on 29 March, and repeats it on 25 October.
	office, night := in("Europe/Berlin", "0 8 * * 1-5", 10*time.Hour), in("Europe/Berlin", "30 2 * * *", 20*time.Minute)
	for _, test := range []struct {
		name, now string
		window    Window
		open      bool
		next      string
	}{
		{"just before", "2026-03-27T07:59:59.9+01:00", office, false, "2026-03-27T08:00:00+01:00"},
		{"at the start", "2026-03-27T08:00:00+01:00", office, true, "2026-03-27T18:00:00+01:00"},
		{"just before the end", "2026-03-27T17:59:59.9+01:00", office, true, "2026-03-27T18:00:00+01:00"},
		{"at the end, before a change", "2026-03-27T18:00:00+01:00", office, false, "2026-03-30T08:00:00+02:00"},
		{"before a skipped start", "2026-03-29T01:00:00+01:00", night, false, "2026-03-29T03:00:00+02:00"},
		{"after a skipped start", "2026-03-29T03:10:00+02:00", night, true, "2026-03-29T03:20:00+02:00"},
		{"a repeated start, first", "2026-10-25T02:35:00+02:00", night, true, "2026-10-25T02:50:00+02:00"},
		{"a repeated start, second", "2026-10-25T02:35:00+01:00", night, false, "2026-10-26T02:30:00+01:00"},
		{"hourly, in a repeated hour", "2026-10-25T02:35:00+01:00", in("Europe/Berlin", "30 * * * *", 10*time.Minute), true, "2026-10-25T02:40:00+01:00"},
		{"elapsed time over a change", "2026-03-29T04:30:00+02:00", in("Europe/Berlin", "@daily", 4*time.Hour), true, "2026-03-29T05:00:00+02:00"},
		{"a skipped midnight", "2026-09-05T12:00:00-04:00", in("America/Santiago", "@daily", time.Hour), false, "2026-09-06T01:00:00-03:00"},
		{"UTC by default", "2026-06-01T09:30:00+09:00", in("", "@daily", time.Hour), true, "2026-06-01T01:00:00Z"},
		{"a leap day", "2026-06-01T00:00:00Z", in("UTC", "0 0 29 2 *", time.Hour), false, "2028-02-29T00:00:00Z"},
	} {
		open, next := test.window.At(lo.Must(time.Parse(time.RFC3339, test.now)))
		assert.Equal(t, test.open, open, test.name)
		assert.Equal(t, lo.Must(time.Parse(time.RFC3339, test.next)).UTC(), next.UTC(), test.name)
	}
}

func TestWeekdays(t *testing.T) {
	sunday := time.Date(2026, 1, 4, 12, 30, 0, 0, time.UTC)
	for field, want := range map[string]string{
		"7": "Sun", "0,7": "Sun", "SAT-SUN": "Sun Sat", "sat-sun": "Sun Sat", "6-7": "Sun Sat", "FRI-MON": "Sun Mon Fri Sat", "2,5-0": "Sun Tue Fri Sat",
		"1-7/2": "Sun Mon Wed Fri", "0-7": "Sun Mon Tue Wed Thu Fri Sat", "7-1": "Sun Mon", "SUN-SUN": "Sun", "*/3": "Sun Wed Sat", "MON-WED": "Mon Tue Wed",
		"8": "", "6-8": "", "7-": "", "6-7/0": "", "SAT-SUNDAY": "",
	} {
		var days []string
		for i := range 7 {
			day := sunday.AddDate(0, 0, i)
			if open, _ := (Window{Cron: "0 12 * * " + field, Duration: Duration(time.Hour)}).At(day); open {
				days = append(days, day.Format("Mon"))
			}
		}
		assert.Equal(t, want, strings.Join(days, " "), field)
	}
}

func TestADailyWindowOpensOnceEveryDayOfTheYear(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe"} {
		for _, cron := range []string{"0 0 * * *", "45 1 * * *", "15 2 * * *", "30 23 * * *"} {
			window, openings := Window{Cron: cron, Duration: Duration(time.Minute), Timezone: zone}, 0
			start := time.Date(2028, 1, 1, 12, 0, 0, 0, lo.Must(time.LoadLocation(zone)))
			for now := start; now.Before(start.AddDate(1, 0, 0)); {
				open, next := window.At(now)
				require.True(t, next.After(now))
				stillOpen, _ := window.At(next.Add(-time.Nanosecond))
				require.Equal(t, open, stillOpen, "%s in %s at %s", cron, zone, next)
				openings += lo.Ternary(open, 1, 0)
				now = next
			}
			assert.Equal(t, 366, openings, "%s in %s", cron, zone)
		}
	}
}

func TestAnInvalidWindowIsNeverOpen(t *testing.T) {
	open, next := Window{Cron: "TZ=UTC", Duration: Duration(time.Hour)}.At(time.Now())
	assert.False(t, open)
	assert.Zero(t, next)
}

func BenchmarkWindowAt(b *testing.B) {
	window := Window{Cron: "0 8 * * 1-5", Duration: Duration(10 * time.Hour), Timezone: "Europe/Berlin"}
	now := time.Date(2026, 3, 28, 12, 0, 0, 0, time.UTC)
	for b.Loop() {
		window.At(now)
	}
}
