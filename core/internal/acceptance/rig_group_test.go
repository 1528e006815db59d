package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// group commands, awaits and judges one of a site's groups.
type group struct {
	*site
	name string
}

func (s *site) group(name string) group { return group{s, name} }
func (s *site) web() group              { return s.group("web") }
func (s *site) db() group               { return s.group("db") }

// steadyScaler starts a core with only that group, in an unhurried lab. So does steadyQuorum.
func (s *site) steadyScaler(size int, body ...string) group {
	s.t.Helper()
	s.settle(unhurried, scaler(size, body...))
	return s.web()
}

func (s *site) steadyQuorum(body ...string) group {
	s.t.Helper()
	s.settle(unhurried, quorum(body...))
	return s.db()
}

func (g group) try(command fleet.Command) (fleet.Receipt, error) {
	return g.core.Command(g.t.Context(), g.name, command)
}

func (g group) command(command fleet.Command) fleet.Receipt {
	g.t.Helper()
	receipt, err := g.try(command)
	require.NoError(g.t, err)
	return receipt
}

func (g group) do(verb fleet.Verb) fleet.Receipt {
	g.t.Helper()
	return g.command(fleet.Command{Verb: verb})
}

func (g group) doTo(verb fleet.Verb, id string) fleet.Receipt {
	g.t.Helper()
	return g.command(fleet.Command{Verb: verb, Instance: id})
}

func (g group) scale(size int) fleet.Receipt {
	g.t.Helper()
	return g.command(fleet.Command{Verb: fleet.VerbScale, Size: &size})
}

// change edits the file and applies it.
func (g group) change(old, replacement string) fleet.Receipt {
	g.t.Helper()
	g.edit(old, replacement)
	receipts := g.apply()
	return receipts[slices.IndexFunc(receipts, func(r fleet.Receipt) bool { return r.Group == g.name })]
}

func (g group) status() fleet.GroupStatus {
	g.t.Helper()
	status, err := g.core.Group(g.name)
	require.NoError(g.t, err)
	return status
}

// await waits for a status that takes in every command so far, and meets a condition.
func (g group) await(what string, holds func(fleet.GroupStatus) bool) (status fleet.GroupStatus) {
	g.t.Helper()
	if !g.poll(func() bool {
		status = g.status()
		return status.ObservedGeneration == status.Generation && holds(status)
	}) {
		g.t.Fatalf("waited %s for %s: %s; it is %s (%s), with %v", g.patience, g.name, what, status.Phase, status.Reason, g.images())
	}
	return status
}

func (g group) awaitPhase(phase fleet.Phase, reason string) fleet.GroupStatus {
	g.t.Helper()
	return g.await(fmt.Sprintf("%s %q", phase, reason), func(s fleet.GroupStatus) bool {
		return s.Phase == phase && strings.Contains(s.Reason, reason)
	})
}

// awaitSteady waits until the group is seen steady by a look that began after this call.
func (g group) awaitSteady() fleet.GroupStatus {
	g.t.Helper()
	return g.awaitSteadyWhile(func(fleet.GroupStatus) {})
}

func (g group) awaitSteadyWhile(check func(fleet.GroupStatus)) fleet.GroupStatus {
	g.t.Helper()
	time.Sleep(time.Millisecond) // a look that has ended may have begun at this very instant
	since, _, err := g.core.Observe(g.t.Context(), g.name)
	require.NoError(g.t, err)
	return g.await("steady", func(s fleet.GroupStatus) bool {
		check(s)
		return s.Phase == fleet.Steady && !s.ObservedAt.Before(since)
	})
}

// finish waits for a change as --wait does, which fails if it is reverted, superseded or blocked.
func (g group) finish(change fleet.Receipt) {
	g.t.Helper()
	g.awaitSteadyWhile(func(s fleet.GroupStatus) {
		if s.Change != change.Change || s.Phase == fleet.Blocked {
			g.t.Fatalf("%q did not come about: %s is %s (%s); reverted: %v", change.Message, g.name, s.Phase, s.Reason, s.Reverted)
		}
	})
}

// awaitRevert returns why a change was taken back.
func (g group) awaitRevert(change fleet.Receipt) (cause string) {
	g.t.Helper()
	return g.await("a revert", func(s fleet.GroupStatus) bool {
		return s.Reverted != nil && s.Reverted.Change == change.Change
	}).Reverted.Cause
}

func (g group) awaitCanary() fleet.GroupStatus {
	g.t.Helper()
	return g.await("its canary", func(s fleet.GroupStatus) bool { return s.Rollout != nil && s.Rollout.AwaitingPromotion })
}

func (g group) awaitGone() {
	g.t.Helper()
	g.eventually(g.name+" to go", func() bool {
		return !slices.ContainsFunc(g.core.Status().Groups, func(s fleet.GroupStatus) bool { return s.Name == g.name })
	})
}

func (g group) awaitCreates(n int) {
	g.t.Helper()
	g.eventually(fmt.Sprint(n, " creates in ", g.name), func() bool { return g.verdict().Creates >= n })
}

// told returns the messages of the group's events of one level.
func (g group) told(level fleet.Level) string {
	var text strings.Builder
	for _, event := range g.core.Events("") {
		if event.Group == g.name && event.Level == level {
			fmt.Fprintln(&text, event.Message)
		}
	}
	return text.String()
}

func (g group) history() []fleet.RevisionSummary {
	g.t.Helper()
	revisions, err := g.core.History(g.name)
	require.NoError(g.t, err)
	return revisions
}

func (g group) tags() map[string]string {
	return map[string]string{instance.TagCluster: cluster, instance.TagGroup: g.name}
}

// addMember starts an instance of a member by hand.
func (g group) addMember(name string) (id string) {
	tags := g.tags()
	tags[instance.TagMember] = name
	return g.cloud.add(tags)
}
