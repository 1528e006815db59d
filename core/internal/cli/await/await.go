// Package await follows committed changes until they have come about or failed, through restarts of the
// core and changes of leader.
package await

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/fleet"
)

const retryInterval = 250 * time.Millisecond

// Wait is something to wait for.
type Wait struct {
	// Goals are the changes to await. With none, they are the latest changes to Group, or with no Group
	// to every group.
	Goals []Goal
	Group string
	// Connect is called again after each failure, since a restarted core may have another address.
	Connect func() (*api.Client, error)
	// Show is told of each step. It must not keep the report.
	Show func(Report)
}

// Report is where a wait stands.
type Report struct {
	Groups []Progress `json:"groups"`
	// Trouble says why the leader cannot be heard at present.
	Trouble string `json:"trouble,omitempty"`
}

// With returns the groups whose outcome is one of those given.
func (r Report) With(outcomes ...Outcome) []Progress {
	return slices.DeleteFunc(slices.Clone(r.Groups), func(p Progress) bool { return !slices.Contains(outcomes, p.Outcome) })
}

func (r Report) over() bool {
	return len(r.With(Waiting)) == 0 || slices.ContainsFunc(r.Groups, func(p Progress) bool { return p.Outcome.Failed() })
}

// Run returns once any group has failed or none is left waiting. If ctx ends first, it returns that error.
func (w Wait) Run(ctx context.Context) (Report, error) {
	f := follower{Wait: w, report: Report{Groups: []Progress{}}}
	for _, goal := range w.Goals {
		f.add(goal)
	}
	for {
		err := f.follow(ctx)
		switch {
		case err == nil:
			return f.report, nil
		case ctx.Err() != nil && !errors.Is(err, fleet.ErrUnavailable):
			return f.report, ctx.Err()
		case !f.mayPass(err):
			return f.report, err
		}
		f.report.Trouble = err.Error()
		w.Show(f.report)
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return f.report, ctx.Err()
		}
	}
}

type follower struct {
	Wait
	report Report
	// heard is set once a core has answered.
	heard bool
}

func (f *follower) add(goal Goal) {
	f.report.Groups = append(f.report.Groups, Progress{
		Group: goal.Receipt.Group, Outcome: Waiting, Detail: "no status yet", goal: goal,
	})
}

// mayPass allows for a core that restarts with a new token between our reading it and using it.
func (f *follower) mayPass(err error) bool {
	return errors.Is(err, api.ErrUnreachable) || errors.Is(err, fleet.ErrUnavailable) ||
		f.heard && errors.Is(err, access.ErrUnauthorized)
}

// follow uses one connection until the wait is over or a request fails.
func (f *follower) follow(ctx context.Context) error {
	client, err := f.Connect()
	if err != nil {
		return err
	}
	defer client.Close()

	observation, err := f.observe(ctx, client)
	if err != nil {
		return err
	}
	for seen := api.Cursor(""); ; {
		var status fleet.ClusterStatus
		read := api.Read{ChangedSince: seen, FromLeader: true, Group: f.onlyGroup(), SteadySince: observation.Since}
		if status, seen, err = client.Status(ctx, read); err != nil {
			return err
		}
		if !seen.SameCore(observation.Cursor) { // another leader, with another clock
			seen = ""
			if observation, err = f.observe(ctx, client); err != nil {
				return err
			}
			continue
		}
		if len(f.report.Groups) == 0 {
			f.chooseGoals(observation.Latest, status.Groups)
		}
		if len(f.report.Groups) == 0 && f.Group != "" {
			return fleet.Refuse(fleet.ErrNotFound, "there is no group %q; `remuda status` lists them", f.Group)
		}
		if err := f.update(ctx, client, status, observation.Since); err != nil {
			return err
		}
		f.report.Trouble = ""
		if f.Show(f.report); f.report.over() {
			return nil
		}
	}
}

// onlyGroup is the awaited group, if there is just one.
func (f *follower) onlyGroup() string {
	if len(f.report.Groups) == 1 {
		return f.report.Groups[0].Group
	}
	return f.Group
}

// observe asks the leader for a fresh look, at a single group if that is enough.
func (f *follower) observe(ctx context.Context, client *api.Client) (api.Observation, error) {
	observation, err := client.Observe(ctx, f.onlyGroup())
	if errors.Is(err, fleet.ErrNotFound) {
		observation, err = client.Observe(ctx, "")
	}
	f.heard = f.heard || err == nil
	return observation, err
}

// chooseGoals also takes in groups that are blocked because the ledger has lost them, and so have no receipt.
func (f *follower) chooseGoals(latest []fleet.Receipt, statuses []fleet.GroupStatus) {
	receipts := map[string]fleet.Receipt{}
	for _, status := range statuses {
		if status.Phase == fleet.Blocked {
			receipts[status.Name] = fleet.Receipt{Group: status.Name, Change: status.Change}
		}
	}
	for _, receipt := range latest {
		receipts[receipt.Group] = receipt
	}
	for _, name := range slices.Sorted(maps.Keys(receipts)) {
		if f.Group == "" || f.Group == name {
			f.add(Goal{Receipt: receipts[name]})
		}
	}
}

func (f *follower) update(ctx context.Context, client *api.Client, cluster fleet.ClusterStatus, since time.Time) error {
	statuses := make(map[string]fleet.GroupStatus, len(cluster.Groups))
	for _, status := range cluster.Groups {
		statuses[status.Name] = status
	}
	for i := range f.report.Groups {
		progress := &f.report.Groups[i]
		if progress.Outcome == Steady || progress.Outcome == Gone {
			continue
		}
		if status, ok := statuses[progress.Group]; ok {
			progress.see(status, since)
			continue
		}
		// A group may be too new to have a status. Only the ledger can say that it is gone.
		if _, err := client.History(ctx, progress.Group); errors.Is(err, fleet.ErrNotFound) {
			progress.seeGone()
		} else if err != nil {
			return err
		}
	}
	return nil
}
