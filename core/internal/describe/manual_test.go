package describe

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/internal/testkit/manual"
)

// advice explains one code, or several that are dealt with alike.
type advice struct {
	codes           []cause.Code
	meaning, remedy string
}

func of(codes ...cause.Code) []cause.Code { return codes }

var blocked = []advice{
	{of(cause.NeverHealthy), "No instance of the group has become healthy.", "Read `remuda logs` and `remuda events`. Fix the template or the health check, and apply."},
	{of(cause.Halted), "A rollout failed or its gate gave no value, and it was not reverted.", "Apply a fix, go back with `remuda rollout undo`, or try again with `remuda resume`. `remuda rollout promote` skips a gate that gave no value."},
	{of(cause.BreakerOpen), "More instances are unhealthy than `max_unhealthy` allows, so repair has stopped.", "Check the network and the health check. If the instances really are broken, `remuda replace --force` each one."},
	{of(cause.NoMajority), "A quorum has no healthy majority, so no running member is repaired.", "Bring members back by hand, or `remuda replace --force` one."},
	{of(cause.NoTemplate), "A new member failed, and has no earlier template to go back to.", "Apply a fix, take the member out of the file, or try again with `remuda resume`."},
	{of(cause.HookFailed), "A hook failed. It is retried at least every 30 s.", "Read its output in `remuda events`, and fix it."},
	{of(cause.LaunchDenied, cause.CallDenied), "The provider refuses a launch or another call.", "Fix the template or the permissions, as the provider's message says."},
	{of(cause.ListDenied), "The provider refuses to list instances.", "Fix its credentials or permissions."},
	{of(cause.NoProvider), "The leading core has no `instance` block for the group's provider.", "Add the block, and restart the core."},
	{of(cause.ScopeChanged), "The provider now sees another account, region or folder.", "Point it back. To start afresh there, `remuda release` the group and apply it again."},
	{of(cause.Unresolved), "An alias, such as an image family, could not be resolved when the core started.", "Fix the cause, then `remuda apply`."},
	{of(cause.HeldByUnready), "An instance has failed its `ready` check for too long, and replacements wait for it.", "Fix the instance, or `remuda replace --force` it."},
	{of(cause.StillLeads), "The `handover` hook did not move the quorum's lead.", "Fix the hook, or move the lead by hand. `remuda abandon` goes on without a handover."},
	{of(cause.NoneLeads), "After a handover, no member passes the `leader` check.", "Fix the quorum or the check. `remuda abandon` goes on regardless."},
	{of(cause.HeldByStandby), "A member is on standby, so no other can be taken out.", "`remuda standby exit`, or replace it."},
	{of(cause.StandbyTwin), "A member has two instances, and one is on standby.", "`remuda replace` the one that should go."},
	{of(cause.ProtectedDead, cause.ProtectedAiling), "A protected instance is dead or unhealthy.", "Fix it by hand, or `remuda unprotect` it."},
	{of(cause.ProtectedOutdated, cause.ProtectedRetiree, cause.ProtectedSurplus), "A rollout, a retirement or a smaller size needs a protected instance to go.", "`remuda unprotect` it."},
	{of(cause.ProtectedTwins), "A member has two protected instances.", "`remuda unprotect` the one that should go."},
	{of(cause.OtherBlocked), "A group that this one waits for is blocked.", "Run `remuda status` on that group."},
	{of(cause.OtherReverted, cause.OtherUndone), "A dependency's change was taken back, so this group's change has not begun.", "Apply again, or go on without it by `remuda rollout promote`."},
	{of(cause.OtherGone), "A dependency does not exist.", "`remuda apply` creates it."},
	{of(cause.WouldHarm), "The group is new to the ledger, and its file would remove instances that already run.", "Check `remuda plan`, then `remuda apply`."},
	{of(cause.WouldDouble), "The same instances seem to run under another group name.", "If you renamed the group, apply it with a `moved` block. A plain apply launches new instances."},
	{of(cause.LedgerLost), "The ledger has no record of groups that ran before.", "`remuda ledger import` a backup, or check `remuda plan` and apply."},
	{of(cause.LedgerRewound), "The ledger lacks recent changes, as after a restore.", "Check `remuda plan`, then `remuda apply`."},
	{of(cause.Rival), "A core with another ledger launches instances for this group.", "Stop that core or rename its cluster, then `remuda apply`."},
	{of(cause.NewerTag), "A newer Remuda tagged one of the instances.", "Upgrade this core."},
}

var unobserved = []advice{
	{of(cause.NoLeader), "This core knows of no leader. If it alone cannot reach the elector, another may lead.", "See `remuda cluster`, and check the elector."},
	{of(cause.FirstLook, cause.FirstList), "The leader has not looked at the group yet.", "Wait."},
	{of(cause.NeverListed, cause.ListsFail, cause.ListHangs), "The provider's lists fail or do not answer.", "Check the provider, the network and the core's log."},
	{of(cause.Quoted), "The leader met an error while working on the group, and tries again.", "Read the reason and the core's log."},
}

var retried = []advice{
	{of(cause.LaunchRests), "A launch failed.", "If it keeps failing, check the provider's quota and capacity."},
	{of(cause.CrashLoop), "New instances keep dying, so launches slow down.", "Read their last output in `remuda events`."},
	{of(cause.Overdue), "A new instance has missed `update.deadline`.", "Read `remuda logs`. Raise the deadline if it is only slow."},
	{of(cause.Ails), "An instance is not in service. The reason says why.", "If it lasts, look at the instance and its checks."},
	{of(cause.CallFailed, cause.ListFailed), "A call to the provider failed.", "If it lasts, check the provider."},
	{of(cause.CannotLaunch, cause.DestroyAwaitsList, cause.AwaitsProvider), "A launch or a removal waits until a provider can be listed.", "Check the provider."},
	{of(cause.OutcomeUnknown), "A launch got no answer. Remuda finds out what it made before it launches again.", "Wait."},
	{of(cause.ManyMissing), "Many instances dropped out of lists at once, so two more lists must agree.", "If they still run, `remuda pause` the group and check their tags."},
	{of(cause.MissingButAnswers), "An instance is missing from lists, but passes its health check.", "Check its tags. It is replaced after `health.grace`."},
	{of(cause.DrainHeld), "A removal has stopped, since the group can no longer spare the instance.", "Look at the other instances' health."},
	{of(cause.SelfIsNext), "The leading core runs on the instance that is next to go.", "Make sure that another core is running."},
}

var waiting = []advice{
	{of(cause.AwaitsPromotion), "The canary is healthy.", "`remuda rollout promote` goes on, and `remuda rollout undo` goes back."},
	{of(cause.Bakes, cause.AwaitsGate), "A wave is baking, or a gate has yet to pass.", "Wait, or end the wait with `remuda rollout promote`."},
	{of(cause.Paused), "The group is paused.", "`remuda resume`."},
	{of(cause.MemberOnStandby), "A quorum's member is on standby.", "`remuda standby exit` when you are done."},
	{of(cause.LaunchWaits, cause.RolloutWaits, cause.DestroyWaits), "Other groups must finish first.", "Wait, or end the wait with `remuda rollout promote`."},
	{of(cause.OtherPaused, cause.OtherAtCanary), "A group that must finish first is paused, or awaits promotion.", "Resume or promote that group."},
	{of(cause.AwaitsIdle), "The instance that is next to go is busy.", "Wait. It goes after `max_wait` at the latest."},
	{of(cause.AwaitsHandover, cause.AwaitsLeader, cause.NoSuccessor), "The quorum's leader stays until another member leads.", "If it lasts, check that another member is ready."},
	{of(cause.JoinsWhenHealthy, cause.RetiresWhenHealthy, cause.AwaitsMember, cause.AwaitsOthers, cause.AwaitsRunning, cause.AwaitsStarting), "A member's turn comes once the others are healthy.", "If it lasts, look at the other members."},
	{of(cause.RetiresLater, cause.AwaitsRemoval), "A member's turn comes after the step that is under way.", "Wait."},
	{of(cause.Confirming, cause.ConfirmingDestroy, cause.AwaitsVerdict), "Health is being checked before a removal.", "Wait."},
	{of(cause.NotYet, cause.Warming), "A new instance is starting, or must stay healthy for `min_healthy_time`.", "Wait, or watch `remuda logs`."},
	{of(cause.Vetoed), "A new instance is kept out of service, since its revision has failed.", "See why in `remuda events`."},
	{of(cause.HookRuns), "A hook is running.", "Wait. Its `timeout` ends it."},
	{of(cause.ServesOn), "An instance has left discovery, and serves on for `drain_time`.", "Wait."},
	{of(cause.ProtectedEnding), "The provider will soon end a protected instance.", "Save what you need from it."},
	{of(cause.Calling, cause.CallBusy, cause.Unseen, cause.Terminating, cause.AwaitsTags, cause.AwaitsStop, cause.AwaitsReboot, cause.AwaitsReconfiguration), "The provider is carrying out a step, or its lists do not show the result yet.", "Wait. If it never ends, `remuda abandon` gives the step up."},
	{of(cause.Settling), "A new leader waits for lists to show the last leader's changes.", "Wait."},
	{of(cause.JustCommitted, cause.Deciding, cause.UpToDate, cause.LastLook), "The leader is between two steps.", "Wait."},
}

var warnings = []advice{
	{of(cause.AutoscaleTrouble), "A metric cannot be read, or demand is above `max`.", "Fix the metric, or raise `max`."},
	{of(cause.NoneHealthyYet), "No instance has passed its health check after a minute.", "Read `remuda logs`. Unless they are slow to start, fix the template or the health check, and apply."},
	{of(cause.PoolTrouble), "The warm pool cannot be filled.", "Fix what the warning names."},
	{of(cause.ProbesLate), "Health checks are behind schedule, so failures are found late.", "Lengthen `health.interval`, or raise the limit that the warning names."},
	{of(cause.BusyUnanswered), "A `busy` check gives no answer, so the instance counts as busy.", "Fix the check."},
	{of(cause.Leaderless), "No member passes the `leader` check.", "Fix the quorum or the check."},
	{of(cause.Untried), "The revision has had no instance to prove it.", "Watch its first launch."},
	{of(cause.FailedMeanwhile), "The revision has failed, which takes effect when the group goes on.", "Apply a fix, or `remuda resume` a paused group."},
	{of(cause.EndsWhileFrozen), "The provider will end an instance, and a paused or blocked group does not prepare for that.", "Resume or unblock the group."},
	{of(cause.OnStandby), "An instance is on standby.", "`remuda standby exit` when you are done."},
	{of(cause.NoMemberTag), "An instance in a quorum belongs to no member.", "`remuda adopt --member` it, or delete it yourself."},
	{of(cause.StillExists), "An instance whose destroy was abandoned still exists.", "Delete it yourself."},
	{of(cause.NotListedYet), "A provider that the group has not used yet has not been listed.", "If it lasts, check the provider."},
}

// The codes that a status never shows: whole declarations in package cause, known by their comments, and single ones.
var (
	unshownSorts = []string{
		"What is wrong with an instance", "Why an instance is launched or removed", "Why a rollout failed", "What a gate's reading found",
		"Where a revision came from", "What a command did", "Why a request is refused", "The end of a wait", "Remarks in a plan", "Events",
	}
	unshown = of(cause.StaysReverted, cause.Doing, cause.Queued, cause.Warned, cause.ProbesCrowded, cause.FewDescriptors, cause.FewProcesses)
)

func TestManualExplainsEveryCodeOfAStatus(t *testing.T) {
	var page strings.Builder
	explained := map[cause.Code]string{}
	for _, section := range []struct {
		title  string
		advice []advice
	}{{"Blocked", blocked}, {"Unknown", unobserved}, {"Being retried", retried}, {"Waiting", waiting}, {"Warnings", warnings}} {
		rows := [][]string{{"Code", "Meaning", "What to do"}}
		for _, a := range section.advice {
			rows = append(rows, []string{manual.Code(a.codes...), a.meaning, a.remedy})
			for _, code := range a.codes {
				assert.NotContains(t, explained, code)
				explained[code] = section.title
			}
		}
		page.WriteString("### " + section.title + "\n\n" + manual.Table(rows...) + "\n")
	}
	titles := map[cause.Severity]string{cause.Stuck: "Blocked", cause.Unobserved: "Unknown", cause.Troubled: "Being retried"}
	for code, comment := range codes(t) {
		if slices.Contains(unshown, code) {
			continue
		}
		if title, grave := titles[cause.Cause{Code: code}.Severity()]; grave {
			assert.Equal(t, title, explained[code], "the section for %s", code)
		} else if !slices.ContainsFunc(unshownSorts, func(sort string) bool { return strings.HasPrefix(comment, sort) }) {
			assert.NotEmpty(t, explained[code], "%s needs advice in this file", code)
		}
	}
	manual.Check(t, "guide/troubleshooting.md", "core/internal/describe/manual_test.go", page.String())
}
