//go:build compat

package compat_test

import (
	"testing"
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
	h.finishFromExport(s.core("new", "cloud.hcl", "slow.hcl").lead(s.today), "ledger.json")
}
