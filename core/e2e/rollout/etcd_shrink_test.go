package rollout_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
)

// holdScript stops a retirement at a point, for as long as a file of that name says "hold".
const holdScript = `#!/bin/sh
[ "$REMUDA_REASON" = retire ] || exit 0
echo "$REMUDA_MEMBER" >"$1.reached"
for _ in $(seq 900); do
	grep -qs hold "$1" || exit 0
	sleep 0.2
done
`

// The points of a retirement: on either side of the example's own before_destroy hook, and after the destroy.
const seated, unseated, destroyed = "seated", "unseated", "destroyed"

func (s *etcdSite) addHolds() {
	s.t.Helper()
	hook := func(point, hold string) string {
		return fmt.Sprintf("hook %q { command = [\"./hold.sh\", %q] }\n", point, hold)
	}
	s.lab.Write(etcdExample+"/hold.sh", holdScript)
	s.lab.Edit(etcdExample+"/main.hcl", `dynamic "hook" {`, hook("before_destroy", seated)+`dynamic "hook" {`)
	s.lab.Edit(etcdExample+"/main.hcl", "local.founder_urls]\n    }\n  }\n",
		"local.founder_urls]\n}\n}\n"+hook("before_destroy", unseated)+hook("after_destroy", destroyed))
	for _, point := range []string{seated, unseated, destroyed} {
		s.lab.Write(etcdExample+"/"+point, "hold")
	}
}

func (s *etcdSite) reach(point string) {
	s.t.Helper()
	harness.Eventually(s.t, "etcd-3 to be "+point, func() bool { return s.lab.Read(etcdExample+"/"+point+".reached") == "etcd-3\n" })
}

func (s *etcdSite) pass(points ...string) {
	s.t.Helper()
	for _, point := range points {
		s.lab.Write(etcdExample+"/"+point, "")
	}
}

func (s *etcdSite) resize(members int) {
	s.t.Helper()
	s.core.Must("apply", etcdExample, "--yes", "--var", fmt.Sprint("members=", members))
}

func TestEtcdTakesBackAMemberThatItHasRemoved(t *testing.T) {
	t.Parallel()
	// Each starts just before etcd-3 is removed from etcd, and puts it back in the file.
	for name, takeBack := range map[string]func(s *etcdSite, pid int){
		"its process is still there": func(s *etcdSite, pid int) {
			s.lab.Signal(pid, syscall.SIGSTOP) // or it would exit within a second of its removal
			s.pass(seated)
			s.reach(unseated)
			s.resize(5)
			s.pass(unseated, destroyed)
			s.core.AwaitLog("removal-called-off")
			s.lab.Signal(pid, syscall.SIGCONT)
		},
		"its process has died": func(s *etcdSite, pid int) {
			s.pass(seated)
			s.reach(unseated)
			harness.Eventually(s.t, "etcd-3 to exit", func() bool { return !s.lab.Alive(pid) })
			s.resize(5)
			s.pass(unseated, destroyed)
		},
		"it was destroyed": func(s *etcdSite, _ int) {
			s.pass(seated, unseated)
			s.reach(destroyed)
			s.resize(5)
			s.pass(destroyed)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newEtcd(t, etcdUnhurried...)
			s.addHolds()
			s.start(5)
			before, w := s.awaitVoters(5), s.witness()
			pid := s.lab.InstancePIDs()[s.instanceID(3)]
			s.resize(3)
			s.reach(seated)

			takeBack(s, pid)

			s.core.Must("wait", "etcd")
			after := s.awaitVoters(5)
			assert.NotEqual(t, before[3], after[3], "etcd never lets a removed ID return")
			delete(before, 3)
			assert.Subset(t, after, before, "the others should have kept their seats")
			s.requireWrites(w, 5)
		})
	}
}
