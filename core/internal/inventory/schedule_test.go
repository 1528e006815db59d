package inventory_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/inventory"
	"github.com/remuda/remuda/sdk/instance"
)

func TestALostEventIsFoundByTheNextSpacedList(t *testing.T) {
	for rest, within := range map[time.Duration]time.Duration{0: poll, time.Second: poll, time.Minute: time.Minute, time.Hour: 10 * time.Minute} {
		spacedScenario(t, 0, rest, func(t *testing.T, p *provider, _ *inventory.Inventory, after func(time.Duration) []string) {
			p.set(func() { p.listing = []instance.Instance{web("a", instance.Stopped)} })
			require.Equal(t, []string{"a running"}, after(within-3*time.Second), "a list came early")
			require.Equal(t, []string{"a stopped"}, after(3*time.Second))
		})
	}
}

func TestListsAreNotSpacedWithoutAWatch(t *testing.T) {
	spacedScenario(t, 0, time.Hour, func(t *testing.T, p *provider, v *inventory.Inventory, after func(time.Duration) []string) {
		after(time.Minute)
		p.set(func() { p.listing = []instance.Instance{web("a", instance.Stopped)} })
		close(p.events)
		require.Equal(t, []string{"a stopped"}, after(time.Second))
		require.Zero(t, v.Report("web").Spacing)
		p.set(func() { p.listing = nil })
		require.Equal(t, []string{"a missing"}, after(poll))
	})
}

func TestAListThatHangsIsNotExcusedBySpacing(t *testing.T) {
	spacedScenario(t, 0, time.Hour, func(t *testing.T, p *provider, v *inventory.Inventory, after func(time.Duration) []string) {
		after(time.Minute)
		p.set(func() { p.delay = time.Minute })
		asked := time.Now()
		v.Refresh(asked)
		after(poll)
		view := v.Report("web").View
		require.Equal(t, asked, view.ListedAt.Add(poll+view.Spacing), "when the list was due")
		after(time.Minute)
	})
}
