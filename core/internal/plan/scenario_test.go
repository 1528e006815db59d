package plan_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan"
	"github.com/remuda/remuda/core/internal/plan/edit"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

var rewrite = flag.Bool("rewrite", false, "write what the planner does into the scenario files")

// TestScenarios plays the files in testdata/, which read as the planner's specification. A line that
// starts with "> " is an order, an indented line is what came of it, and "> new" starts afresh.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			require.NoError(t, err)
			var got strings.Builder
			s := &script{world: newWorld(t)}
			for line := range strings.Lines(string(want)) {
				if strings.HasPrefix(line, " ") {
					continue
				}
				got.WriteString(line)
				if order, ok := strings.CutPrefix(line, "> "); ok {
					for _, result := range s.obey(order) {
						got.WriteString("  " + result + "\n")
					}
				}
			}
			if *rewrite {
				require.NoError(t, os.WriteFile(file, []byte(got.String()), 0o644))
				return
			}
			require.Equal(t, string(want), got.String(), "if the change is meant, run with -rewrite")
		})
	}
}

// script gives a world its orders.
type script struct {
	*world
	// file is the group block so far: each apply names only what changes.
	file options
}

// options are an order's key=value words.
type options map[string]string

func (s *script) obey(order string) []string {
	words, set := []string{}, options{}
	for _, word := range strings.Fields(order) {
		if key, value, ok := strings.Cut(word, "="); ok {
			set[key] = value
		} else {
			words = append(words, word)
		}
	}
	from := len(s.log)
	switch verb, args := words[0], words[1:]; verb {
	case "new":
		*s = script{world: newWorld(s.t)}
		return nil
	case "given":
		s.apply(set)
		s.settle(time.Hour)
		require.Equal(s.t, fleet.Steady, s.out.Status.Phase, s.out.Status.Reason)
		return nil
	case "apply":
		s.apply(set)
	case "seed":
		group, err := edit.Seed(nil, s.spec(set), nil, s.now)
		require.NoError(s.t, err)
		s.group = fleet.NewSnapshot(group)
		s.failover()
	case "plan":
		return s.preview(set)
	case "settle":
		s.settle(time.Hour)
		return append(s.log[from:], s.status())
	case "run":
		s.run(s.duration(args[0]))
		return append(s.log[from:], s.status())
	case "cloud":
		s.configure(set)
	case "db":
		s.dependency(args[0])
	case "failover":
		s.failover()
	case "add":
		s.add("handmade", "", map[string]string{instance.TagCluster: "test", instance.TagGroup: "g", instance.TagMember: set["member"], instance.TagRevision: set["revision"]}).running = s.now
	case "duplicate":
		m := s.machine(args[0])
		s.add(m.image, m.zone, m.tags).running = s.now
	case "kill", "stop", "impair", "flag", "heal", "hide", "show":
		for _, id := range args {
			s.afflict(verb, s.machine(id))
		}
	case "busy", "idle":
		for _, id := range args {
			s.busy[id] = verb == "busy"
		}
	case "unready", "ready":
		for _, id := range args {
			s.unready[id] = verb == "unready"
		}
	case "serving":
		var serving []string
		for _, i := range s.planner.Instances() {
			if i.InService {
				serving = append(serving, i.ID)
			}
		}
		return []string{fmt.Sprint("=> ", serving)}
	default:
		if err := s.command(verb, args); err != nil {
			return []string{"refused: " + err.Error()}
		}
	}
	return s.log[from:]
}

func (w *world) afflict(how string, m *machine) {
	switch how {
	case "kill":
		m.gone = w.now
	case "stop":
		m.stopped = w.now
	case "impair", "flag":
		m.impaired, m.flagged = w.now, how == "flag"
	case "heal":
		m.impaired = time.Time{}
	case "hide", "show":
		m.omitted = how == "hide"
	}
}

func (s *script) command(verb string, args []string) error {
	command := fleet.Command{Verb: fleet.Verb(verb), Force: slices.Contains(args, "--force")}
	switch {
	case command.Verb == fleet.VerbScale:
		command.Size = new(s.number(args[0]))
	case command.Verb == fleet.VerbUndo && len(args) > 0:
		command.Revision = s.number(args[0])
	case command.Verb == fleet.VerbAbandon && len(s.group.Intents) > 0:
		command.Intent = s.group.OpenIntents()[0].ID
	case len(args) > 0:
		command.Instance = args[0]
	}
	group, _, err := edit.Command(s.group, command, edit.Input{Cluster: "test", Reports: s.whole(), Now: s.now})
	if err == nil {
		s.group, s.edited = group, true
	}
	return err
}

func (s *script) status() string {
	if s.group.Life == fleet.Removed {
		return "=> removed"
	}
	status := s.out.Status
	line := fmt.Sprintf("=> %s at revision %d, %d/%d healthy", status.Phase, status.Revision, status.Healthy, status.Desired)
	for _, placement := range status.Placements {
		line += fmt.Sprintf(", %d in %s", placement.Instances, placement.Name)
	}
	return strings.TrimSuffix(line+": "+strings.Join(slices.DeleteFunc(append(status.Warnings, status.Reason), func(text string) bool { return text == "" }), "; "), ": ")
}

// applied returns what the group would become.
func (s *script) applied(spec fleet.Spec) *fleet.Group {
	var old *fleet.Group
	if s.group != nil {
		old = s.group.Group
	}
	group, err := edit.Apply(old, spec, false, s.now)
	require.NoError(s.t, err)
	return s.ordered(old, group)
}

func (s *script) apply(set options) { s.store(s.applied(s.spec(set))) }

func (s *script) previewOf(spec fleet.Spec) fleet.GroupPreview {
	next := s.group.Clone()
	next.Group = s.applied(spec)
	return s.planner.Preview(s.now, s.group.Group, plan.Changes{Stored: next, Reports: s.whole()})
}

func (s *script) preview(set options) (lines []string) {
	preview := s.previewOf(s.spec(set))
	for _, d := range preview.Diff {
		lines = append(lines, fmt.Sprintf("~ %s %v: %s -> %s", d.Path, d.Slots, d.Old, d.New))
	}
	for _, change := range preview.Instances {
		lines = append(lines, fmt.Sprintf("%s %d %s%v: %s", change.Action, change.Count, change.Slot, change.IDs, change.Why))
	}
	if preview.Rollout != nil {
		lines = append(lines, fmt.Sprint("waves ", preview.Rollout.Waves))
	}
	if preview.Order != nil {
		lines = append(lines, fmt.Sprint("order ", preview.Order, ", led by ", preview.Leader))
	}
	return slices.Concat(lines, preview.Warnings, []string{"=> " + string(preview.Action)})
}

func (s *script) configure(set options) {
	for key, value := range set {
		switch key {
		case "boot":
			s.boot = s.duration(value)
		case "stop":
			s.stop = s.duration(value)
		case "lag":
			s.lag = s.duration(value)
		case "batch":
			s.batch = s.number(value)
		case "tokens":
			s.tokens = value == "yes"
		case "drains":
			s.drains = value == "yes"
		case "lists":
			s.listError = sdk.Class(strings.TrimSuffix(value, "ok"))
		case "calls":
			s.faults = strings.Split(value, ",")
		case "hooks":
			s.failHooks, s.slowHooks = value == "fail", value == "hang"
		case "probes":
			s.probesFail = value == "fail"
		case "hides":
			s.hides = value == "yes"
			for _, m := range s.machines {
				m.hidden = m.hidden && s.hides
			}
		case "metric":
			s.metric = value
		case "catch_up":
			s.catchUp = s.duration(value)
		case "leader":
			s.leader = value
		case "swamped":
			s.swamped = value
		case "deaf":
			s.deaf = value == "yes"
		case "self":
			s.self = value
			s.failover() // a core is told when it starts
		default:
			zone, ok := strings.CutPrefix(key, "capacity.")
			require.True(s.t, ok, "the cloud has no %s", key)
			s.capacity[zone] = s.number(value)
		}
	}
}

// spec builds the group block. "members=a,b:v2" gives b an image of its own, and "zones=a,b:1" a priority.
func (s *script) spec(set options) fleet.Spec {
	if s.file == nil {
		s.file = options{"image": "v1"}
	}
	for key, value := range set {
		s.file[key] = value
	}
	spec := fleet.Spec{Name: "g", Policy: s.policy()}
	slot := func(name, image, zone string) fleet.Slot {
		template, err := json.Marshal(struct {
			Image  string `json:"image"`
			Zone   string `json:"zone,omitempty"`
			Secret string `json:"secret,omitempty"`
		}{image, zone, s.file["secret"]})
		require.NoError(s.t, err)
		made := fleet.Slot{Name: name, Provider: providerName, Template: template, Sensitive: [][]string{{"secret"}}}
		if s.file["probe"] == "yes" || s.file["probe"] == "patient" {
			second := fleet.Duration(time.Second)
			made.Health = &fleet.HealthCheck{TCP: true, Interval: second, Timeout: second, Failures: 3, Grace: 10 * second}
			if s.file["probe"] == "patient" {
				made.Health.Grace = 300 * second
			}
		}
		for point := range strings.FieldsFuncSeq(s.file["hooks"], isComma) {
			made.Hooks = append(made.Hooks, fleet.Hook{Point: fleet.HookPoint(point), Command: []string{"hook"}, Timeout: fleet.Duration(time.Minute)})
		}
		return made
	}
	for member := range strings.FieldsFuncSeq(s.file["members"], isComma) {
		name, image, own := strings.Cut(member, ":")
		if !own {
			image = s.file["image"]
		}
		spec.Slots = append(spec.Slots, slot(name, image, ""))
	}
	for zone := range strings.FieldsFuncSeq(s.file["zones"], isComma) {
		name, priority, _ := strings.Cut(zone, ":")
		spec.Slots = append(spec.Slots, slot(name, s.file["image"], name))
		spec.Slots[len(spec.Slots)-1].Priority = s.number("0" + priority)
	}
	if spec.Slots == nil {
		spec.Slots = []fleet.Slot{slot("", s.file["image"], "")}
	}
	s.release(&spec)
	return spec
}

func (s *script) policy() fleet.Policy {
	policy := fleet.DefaultPolicy(fleet.Scaler)
	if s.file["members"] != "" {
		policy = fleet.DefaultPolicy(fleet.Quorum)
	}
	if s.db.Group != nil {
		policy.DependsOn = []string{"db"}
	}
	update := &policy.Update
	update.Deadline = fleet.Duration(lo.Ternary(s.file["probe"] == "patient", 10*time.Minute, 30*time.Second))
	for key, value := range s.file {
		var err error
		switch key {
		case "size":
			policy.Size = s.number(value)
		case "surge":
			err = update.MaxSurge.UnmarshalText([]byte(value))
		case "unavailable":
			err = update.MaxUnavailable.UnmarshalText([]byte(value))
		case "canary":
			update.Canary = s.number(value)
		case "auto_promote":
			update.AutoPromote = value == "yes"
		case "auto_revert":
			update.AutoRevert = value == "yes"
		case "min_healthy":
			err = update.MinHealthyTime.UnmarshalText([]byte(value))
		case "ignore":
			update.IgnoreChanges = slices.DeleteFunc([][]string{{value}}, func(path []string) bool { return path[0] == "" })
		case "max_age":
			err = policy.MaxAge.UnmarshalText([]byte(value))
		case "window":
			policy.Maintenance = &fleet.Window{Cron: value + " * * * *", Duration: fleet.Duration(5 * time.Minute)}
		case "rebalance":
			err = policy.RebalanceAfter.UnmarshalText([]byte(value))
		}
		require.NoError(s.t, err)
	}
	if policy.Update.MaxSurge.Value == 0 {
		policy.RebalanceAfter = 0
	}
	return policy
}

func isComma(r rune) bool { return r == ',' }

func (s *script) number(text string) int {
	number, err := strconv.Atoi(text)
	require.NoError(s.t, err)
	return number
}

func (s *script) duration(text string) time.Duration {
	duration, err := time.ParseDuration(text)
	require.NoError(s.t, err)
	return duration
}
