package leadership_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/leadership"
	"github.com/remuda/remuda/sdk/elector"
)

var errDown = errors.New("etcd is unreachable")

func scenario(t *testing.T, run func(t *testing.T, s *election)) {
	synctest.Test(t, func(t *testing.T) { run(t, &election{}) })
}

func leading(role leadership.Role, name string, term elector.Term) leadership.Status {
	return leadership.Status{Role: role, Leader: elector.Leader{Candidate: elector.Candidate{Name: name}, Term: term}}
}

func TestOneCoreLeadsUntilItExits(t *testing.T) {
	scenario(t, func(t *testing.T, s *election) {
		a, b := newCore(s, "a").run(t), newCore(s, "b").run(t)
		pass(10 * ttl)
		assert.Equal(t, leading(leadership.Leader, "a", 1), a.Status())
		assert.Equal(t, leading(leadership.Follower, "a", 1), b.Status())
		assert.Empty(t, b.history())

		changed := b.Changed()
		a.stop()
		assert.Equal(t, []string{"Validate", "Start", "Stop"}, a.history())
		pass(5 * tick)
		assert.Equal(t, leading(leadership.Leader, "b", 2), b.Status())
		<-changed
	})
}

func TestTheTermEndsAtTwoThirdsOfTheLeaseWhateverHangs(t *testing.T) {
	for name, breakRenewal := range map[string]func(*testing.T, *core){
		"renewals fail": func(_ *testing.T, c *core) { c.fail("Renew", errDown) },
		"renewals hang": func(t *testing.T, c *core) { c.hang(t, "Renew") },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, s *election) {
				sent := time.Now()
				a := newCore(s, "a").on("Renew", func() error {
					time.Sleep(time.Second) // The reply is slow, and the deadline must not count from it.
					return nil
				}).run(t)
				pass(time.Second)
				breakRenewal(t, a)
				a.hang(t, "Stop")

				<-a.latestTerm().Context().Done()
				assert.Equal(t, ttl*2/3, time.Since(sent))
				assert.ErrorIs(t, a.latestTerm().Check(), elector.ErrDeposed)
				assert.Equal(t, leadership.Retired, a.Status().Role)
				assert.Contains(t, a.Status().Problem, "not renewed in time")
			})
		})
	}
}

func TestAStuckRenewalHoldsUpNoOther(t *testing.T) {
	scenario(t, func(t *testing.T, s *election) {
		a := newCore(s, "a").run(t)
		a.hang(t, "Renew")
		pass(ttl / 3)
		a.on("Renew", nil)
		pass(2 * ttl)
		assert.Equal(t, leading(leadership.Leader, "a", 1), a.Status())
	})
}

func TestADeletedKeyEndsTheTermAndANewTermRestartsTheService(t *testing.T) {
	scenario(t, func(t *testing.T, s *election) {
		a := newCore(s, "a").run(t)
		first := a.latestTerm()
		s.vacate()
		pass(2 * tick)
		assert.Error(t, first.Context().Err())
		pass(time.Second)
		assert.Equal(t, leading(leadership.Leader, "a", 2), a.Status())
		assert.Equal(t, []string{"Validate", "Start", "Stop", "Validate", "Start"}, a.history())
		assert.ErrorIs(t, first.Check(), elector.ErrDeposed)
	})
}

func TestStaleNewsEndsNoTerm(t *testing.T) {
	scenario(t, func(t *testing.T, s *election) {
		a := newCore(s, "a").fail("Campaign", errDown)
		deliverNoLeader := a.hang(t, "Observe")
		a.run(t).on("Campaign", nil)
		pass(time.Second)
		deliverNoLeader()
		pass(time.Second)
		assert.Equal(t, leading(leadership.Leader, "a", 1), a.Status())
	})
}

func TestFlapsDuringASlowServiceAreFolded(t *testing.T) {
	for _, slow := range []string{"Start", "Stop"} {
		t.Run(slow, func(t *testing.T) {
			scenario(t, func(t *testing.T, s *election) {
				a := newCore(s, "a")
				release := a.hang(t, slow)
				a.run(t)
				b := newCore(s, "b").run(t)
				for term := elector.Term(2); term < 6; term++ {
					s.vacate()
					pass(5 * time.Second)
					assert.Equal(t, leading(leadership.Retired, "b", term), a.Status())
				}
				b.stop()
				release()
				pass(time.Second)
				assert.Equal(t, leading(leadership.Leader, "a", 6), a.Status())
				assert.Equal(t, []string{"Validate", "Start", "Stop", "Validate", "Start"}, a.history())
			})
		})
	}
}

func TestACoreThatCannotServeSaysWhyAndMakesWay(t *testing.T) {
	for _, method := range []string{"Renew", "Validate", "Start"} {
		t.Run(method, func(t *testing.T) {
			scenario(t, func(t *testing.T, s *election) {
				a := newCore(s, "a").fail(method, errors.New("the ledger is too new")).run(t)
				for range 60 {
					pass(time.Second)
					require.Zero(t, a.Status().Leader)
					require.Contains(t, a.Status().Problem, "the ledger is too new")
				}
				assert.Less(t, a.count("Campaign"), 30)
				assert.NotContains(t, a.history(), "Stop")

				newCore(s, "b").run(t)
				assert.Equal(t, "b", a.Status().Leader.Name)
				assert.Empty(t, a.Status().Problem)
			})
		})
	}
}

func TestAnOutageIsExplainedAndRetriedWithBackoff(t *testing.T) {
	scenario(t, func(t *testing.T, s *election) {
		a := newCore(s, "a").fail("Campaign", errDown).fail("Observe", errDown).run(t)
		pass(time.Minute)
		assert.Equal(t, leadership.Status{Role: leadership.Follower, Problem: "cannot tell who leads: etcd is unreachable"}, a.Status())
		assert.Less(t, a.count("Observe"), 30)
		assert.Less(t, a.count("Campaign"), 30)

		a.on("Campaign", nil).on("Observe", nil)
		pass(5 * time.Second)
		assert.Equal(t, leading(leadership.Leader, "a", 1), a.Status())

		a.fail("Observe", errDown)
		pass(2 * ttl)
		assert.Equal(t, leading(leadership.Leader, "a", 1), a.Status(), "renewals alone keep a term")
	})
}

func TestAnOutageThatIsOverIsNoLongerTheProblem(t *testing.T) {
	scenario(t, func(t *testing.T, s *election) {
		a := newCore(s, "a").fail("Campaign", errDown).fail("Observe", errDown).run(t)
		release := a.hang(t, "Campaign")
		defer release()
		a.on("Observe", nil)
		pass(5 * time.Second)
		assert.Equal(t, "an election is under way", a.Status().Problem)
	})
}

func TestStepDownLetsASlowerCoreWin(t *testing.T) {
	scenario(t, func(t *testing.T, s *election) {
		a := newCore(s, "a").run(t)
		b := newCore(s, "b")
		release := b.hang(t, "Campaign")
		b.run(t)
		assert.ErrorIs(t, b.StepDown(t.Context()), leadership.ErrNotLeader)

		require.NoError(t, a.StepDown(t.Context()))
		assert.Zero(t, s.holder())
		assert.Equal(t, []string{"Validate", "Start", "Stop"}, a.history())
		pass(time.Second)
		release()
		pass(5 * tick)
		assert.Equal(t, leading(leadership.Follower, "b", 2), a.Status())
	})
}

func TestALoneCoreLeadsAgainAfterSteppingDown(t *testing.T) {
	scenario(t, func(t *testing.T, s *election) {
		a := newCore(s, "a").run(t)
		require.NoError(t, a.StepDown(t.Context()))
		pass(3 * time.Second)
		assert.Equal(t, leading(leadership.Leader, "a", 2), a.Status())
	})
}

func TestAHungStopDelaysNeitherTheSuccessorNorExitForLong(t *testing.T) {
	scenario(t, func(t *testing.T, s *election) {
		a, b := newCore(s, "a").run(t), newCore(s, "b").run(t)
		a.hang(t, "Stop")
		require.NoError(t, a.StepDown(t.Context()))
		pass(5 * tick)
		assert.Equal(t, leadership.Leader, b.Status().Role)
		a.stop()
	})
}

func TestAFailedResignationIsReportedAndRetried(t *testing.T) {
	scenario(t, func(t *testing.T, s *election) {
		a, b := newCore(s, "a").run(t), newCore(s, "b").run(t)
		assert.ErrorIs(t, a.fail("Resign", errDown).StepDown(t.Context()), errDown)
		assert.Zero(t, a.Status().Leader, "the elector still shows this core, which must not forward to itself")
		a.on("Resign", nil)
		pass(time.Second)
		assert.Equal(t, leadership.Leader, b.Status().Role)
	})
}

func TestAbdicationEndsTheTermAtOnce(t *testing.T) {
	scenario(t, func(t *testing.T, s *election) {
		a := newCore(s, "a").run(t)
		term := a.latestTerm()
		term.Abdicate(errDown)
		assert.ErrorIs(t, term.Check(), elector.ErrDeposed)
		assert.ErrorIs(t, context.Cause(term.Context()), errDown)
		pass(time.Second)
		term.Abdicate(errDown)
		assert.Equal(t, leading(leadership.Leader, "a", 2), a.Status())
	})
}

func TestALeaseFromThisCoresLastRunIsNoLeader(t *testing.T) {
	scenario(t, func(t *testing.T, s *election) {
		a := newCore(s, "a")
		_, err := a.Campaign(t.Context(), elector.Candidate{Name: "a"})
		require.NoError(t, err)
		assert.Contains(t, a.run(t).Status().Problem, "last run")
		pass(ttl)
		assert.Equal(t, leading(leadership.Leader, "a", 2), a.Status())
	})
}
