//go:build chaos && linux

package chaos_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// keptRevisions is how long a group's history gets.
const keptRevisions = 10

// shape is what a group was asked to be.
type shape struct {
	size  int
	image string
}

// group is what the user can know of one from the answers to commands.
type group struct {
	name string
	// body is the block's HCL, less its provider and template.
	body string
	// surge and unavailable are how far it may go above and below its size.
	surge, unavailable int

	acknowledged shape
	generation   int64
	// unanswered may or may not have been committed, and asked is all that may have held at some time.
	// Both go back to the last audit.
	unanswered, asked []shape
}

// user gives one command at a time, each to any core, and keeps the answers.
type user struct {
	*site
	dice *rand.Rand
	// Each group meets one kind of change, so that its limits are exact: web and db roll,
	// jobs is scaled, and herd loses instances.
	web, db, jobs, herd *group

	images  int
	pending func(wait bool) (done bool)
	tally   struct{ acknowledged, refused, unanswered int }
}

func newUser(s *site, dice *rand.Rand) *user {
	sized := func(size int) shape { return shape{size: size, image: "v0"} }
	return &user{
		site: s, dice: dice,
		web:  &group{name: "web", body: "size = 6\nupdate { max_surge = 2 }", surge: 2, acknowledged: sized(6)},
		db:   &group{name: "db", body: `members = ["a", "b", "c"]`, unavailable: 1, acknowledged: sized(3)},
		jobs: &group{name: "jobs", body: "size = 10", acknowledged: sized(10)},
		herd: &group{name: "herd", body: "size = 20", acknowledged: sized(20)},
	}
}

func (u *user) groups() []*group { return []*group{u.web, u.db, u.jobs, u.herd} }

// createGroups also fills the history of those that roll, so that the ledger starts at its full size.
func (u *user) createGroups() {
	for _, g := range u.groups() {
		u.insist(func() { u.apply(u.awaitLeader(), g, g.acknowledged) })
	}
	for range keptRevisions {
		u.insist(func() { u.roll(u.awaitLeader(), u.web) })
		u.insist(func() { u.roll(u.awaitLeader(), u.db) })
	}
}

func (u *user) insist(give func()) {
	before := u.tally.acknowledged
	harness.Eventually(u.t, "a command to be acknowledged", func() bool {
		give()
		u.finish()
		return u.tally.acknowledged > before
	})
}

// work gives commands for a while. One may still be running when it returns.
func (u *user) work(duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(time.Duration(u.dice.IntN(600)) * time.Millisecond) {
		if u.pending != nil && !u.pending(false) {
			continue
		}
		u.pending = nil
		switch through, roll := pick(u.dice, u.cores), u.dice.IntN(20); {
		case through.Exited():
		case roll < 4:
			u.roll(through, u.web)
		case roll < 7:
			u.roll(through, u.db)
		case roll < 15:
			size := u.dice.IntN(30)
			u.give(through, u.jobs, shape{size: size, image: u.jobs.acknowledged.image}, "scale", u.jobs.name, strconv.Itoa(size))
		case roll < 19:
			u.killInstance(u.dice, u.herd.name)
		default:
			u.note("step down, through %s", through.Name)
			through.Spawn("cluster", "step-down")
		}
	}
}

// finish waits for the command that is running, if any.
func (u *user) finish() {
	if u.pending != nil {
		u.pending(true)
		u.pending = nil
	}
}

func (u *user) roll(through *core, g *group) {
	u.images++
	u.apply(through, g, shape{size: g.acknowledged.size, image: fmt.Sprintf("v%d", u.images)})
}

func (u *user) apply(through *core, g *group, want shape) {
	file := "groups/" + g.name + ".hcl"
	u.lab.Write(file, fmt.Sprintf("group %q {\nprovider = instance.mock.lab\ntemplate { image = %q }\n%s\n}\n", g.name, want.image, g.body))
	u.give(through, g, want, "apply", file)
}

func (u *user) give(through *core, g *group, want shape, args ...string) {
	command := through.Spawn(append(args, "--yes", "--json")...)
	u.pending = func(wait bool) bool {
		if !wait && !command.Exited() {
			return false
		}
		outcome := u.record(g, want, command.Wait())
		u.note("%s to %d of %s, through %s: %s", g.name, want.size, want.image, through.Name, outcome)
		return true
	}
}

// record takes a command's answer at its word, and holds it against the earlier ones.
func (u *user) record(g *group, want shape, result harness.Result) (outcome string) {
	switch said := strings.Join(strings.Fields(result.Stderr), " "); {
	case result.Code != 0 && strings.Contains(said, "may or may not"):
		u.tally.unanswered++
		g.unanswered, g.asked = append(g.unanswered, want), append(g.asked, want)
		return "unanswered"
	case result.Code != 0:
		u.tally.refused++
		return fmt.Sprintf("refused: %.160s", said[max(strings.Index(said, "Error:"), 0):])
	}
	var answer struct {
		fleet.Receipt
		Receipts []fleet.Receipt
	}
	require.NoError(u.t, json.Unmarshal([]byte(result.Stdout), &answer))
	generation := answer.Generation
	for _, receipt := range answer.Receipts {
		generation = receipt.Generation
	}
	// A ledger that had lost a change would count its generation again.
	if want != g.acknowledged {
		require.Greater(u.t, generation, g.generation, "G6: %s has lost an acknowledged change", g.name)
	}
	u.tally.acknowledged++
	g.acknowledged, g.generation, g.asked = want, max(generation, g.generation), append(g.asked, want)
	return fmt.Sprint("generation ", generation)
}

// audit judges what the cloud has seen since the last audit, once every group is steady.
func (u *user) audit(since time.Time) {
	verdict := u.cloud.Journal().Judge(cluster, since)
	for _, g := range u.groups() {
		bySize := func(a, b shape) int { return a.size - b.size }
		made := verdict.Check(u.t, g.name, harness.Limits{
			MaxLive:    slices.MaxFunc(g.asked, bySize).size + g.surge,
			MinHealthy: slices.MinFunc(g.asked, bySize).size - g.unavailable,
		})
		found := shape{size: len(made.Live), image: g.acknowledged.image}
		for _, machine := range made.Live {
			found.image = made.Live[0].Template.Image
			assert.Equal(u.t, found.image, machine.Template.Image, "G8: %s is steady on two images", g.name)
		}
		assert.Contains(u.t, append(g.unanswered, g.acknowledged), found, "G6: %s is not as its last acknowledged command left it", g.name)
		g.acknowledged, g.unanswered, g.asked = found, nil, []shape{found}
	}
	assert.Zero(u.t, verdict.Group(u.herd.name).Destroys, "nothing called for a destroy in %s", u.herd.name)
}
