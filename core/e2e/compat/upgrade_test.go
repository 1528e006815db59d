//go:build compat

package compat_test

import (
	"testing"

	"github.com/remuda/remuda/core/internal/fleet"
)

// onEachElector runs a test with a lone core on the built-in elector, and with one on etcd.
func onEachElector(t *testing.T, test func(*site, *core)) {
	t.Parallel()
	for _, elector := range []string{"builtin", "etcd"} {
		t.Run(elector, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			c := s.core("a")
			if elector == "etcd" {
				s.share(c)
			}
			test(s, c)
		})
	}
}

func TestUpgradeInMidRollout(t *testing.T) {
	onEachElector(t, func(s *site, c *core) {
		h := newHandover(s)
		h.arrange(c.lead(s.released))
		c.Kill()
		h.whileDown()
		h.compare(c.lead(s.today))
		h.finish(c)
	})
}

func TestImportOfAReleasedExport(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	h := newHandover(s)
	old := s.core("old").lead(s.released)
	h.arrange(old)
	old.must("ledger", "export", "--handoff", "--yes", "ledger.json")
	old.stop()
	h.whileDown()

	c := s.core("new", "cloud.hcl", "slow.hcl").lead(s.today)
	c.must("ledger", "import", "ledger.json", "--yes")
	for _, sc := range h.scenarios {
		if !sc.gone {
			c.AwaitPhase(sc.group, fleet.Paused, "")
		}
		if !sc.gone && !sc.paused {
			c.must("resume", sc.group)
		}
	}
	h.compare(c)
	h.finish(c)
}
