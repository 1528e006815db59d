package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

// group is a group block that holds the given text from line 4.
func group(text string) string {
	return "group \"web\" {\nprovider = instance.fake.lab\ntemplate { image = \"v1\" }\n" + text + "\n}\n"
}

func autoscaled(text string) string { return group("autoscale {\nmin = 1\nmax = 5\n" + text + "\n}") }

func gated(text string) string {
	return group("size = 1\nupdate {\ngate \"g\" {\ncommand = [\"x\"]\n" + text + "\n}\n}")
}

func TestEachMistakeGetsOneErrorAtItsLine(t *testing.T) {
	const metric = "metric \"m\" {\ncommand = [\"x\"]\ntarget = 1\n}"
	for _, test := range []struct {
		text string
		line int
		want string
	}{
		{group("size = -1"), 4, "must be from 0 to 1000000, not -1"},
		{group("size = 2.5"), 4, "size must be a whole number"},
		{group("size = 1000001"), 4, "must be from 0 to 1000000"},
		{group("size = 1e30"), 4, "must be at most"},
		{group(`size = "three"`), 4, "size must be a number"},
		{group(""), 1, "needs size or an autoscale block"},
		{group("size = null"), 1, "needs size"},
		{group("sise = 1"), 4, `Did you mean "size"?`},
		{group(`member = ["a"]`), 4, `Did you mean "members"?`},
		{group("members = [\"a\"]\nsize = 0"), 5, "Both size and members"},
		{group("members = [\n\"a\",\n\"a\"]"), 6, `Duplicate member "a"`},
		{group("members = {\na = 1\n\"a\" = 2\n}"), 6, `The key "a" is already set at main.hcl:5`},
		{group(`members = ["a", "A"]`), 4, "used twice"},
		{group("members = []"), 4, "at least one member"},
		{group("members = 3"), 4, "must be a list of names"},
		{group("members = [\"a\",\n\"../b\"]"), 5, "not a valid name"},
		{group(`members = [""]`), 4, "not a valid name"},
		{group(`members = range(10001)`), 4, "the limit is 10000"},
		{group("members = [\"a\"]\nplacement \"p\" {}"), 5, "Placement in a quorum"},
		{group("members = [\"a\"]\nupdate { max_surge = 1 }"), 5, "must be 0 in a quorum"},
		{group("members = [\"a\"]\nupdate { max_unavailable = 0 }"), 5, "must be above zero in a quorum"},
		{group("members = [\"a\"]\nupdate { canary = each.key }"), 5, "can use each"},
		{group("members = [\"a\", \"b\"]\nhealth { port = 1 }"), 5, "exactly one of"},
		{group("members = { a = { port = 1 }, b = {} }\nhealth { port = each.value.port }"), 5, `for member "b"`},
		{autoscaled(metric + "\n}\nmembers = [\"a\"]\nrepair {"), 4, "cannot autoscale"},
		{group("size = 1\nupdate {\nmax_surge = \"0%\"\n}"), 6, "both zero"},
		{group("size = 1\nupdate { max_surge = \"150%\" }"), 5, "whole percentage"},
		{group("size = 1\nrebalance_after = \"1h\"\nupdate {\nmax_surge = 0\nmax_unavailable = 1\n}"), 5, "max_surge must be above zero"},
		{group("size = 1\nupdate {}\nupdate {}"), 6, "Duplicate update block"},
		{group("size = 1\nupdate { ignore_changes = [imag] }"), 5, `Did you mean "image"?`},
		{group("size = 1\nupdate { ignore_changes = [disks[0].id] }"), 5, "disks can only be ignored whole"},
		{group("size = 1\nupdate { ignore_changes = [\"\"] }"), 5, "has no field"},
		{group("size = 1\nwarm_pool {}"), 5, "warm_pool.size is required"},
		{group("size = 1\nwarm_pool {\nsize = null\n}"), 6, "warm_pool.size is required"},
		{group("size = 1\nwarm_pool {\nsize = -1\n}"), 6, "whole number"},
		{group("size = 1\nwarm_pool {\nsize = 1.5\n}"), 6, "whole number"},
		{group("size = 1\nwarm_pool {\nsize = \"150%\"\n}"), 6, "whole percentage"},
		{group("size = 1\nwarm_pool {\nsize = 1\nstate = \"hibernated\"\n}"), 7, `must be "stopped" or "suspended"`},
		{group("size = 1\nwarm_pool {\nsize = 1\nreuse = \"yes\"\n}"), 7, "reuse must be"},
		{group("size = 1\nwarm_pool { size = 1 }\nwarm_pool { size = 1 }"), 6, "Duplicate warm_pool block"},
		{group("members = [\"a\"]\nwarm_pool { size = 1 }"), 5, "a quorum has no pool"},
		{group("size = 1\nrepair {\nreboots = -1\n}"), 6, "must be from 0 to 100"},
		{group("size = 1\nrepair {\nreboots = 101\n}"), 6, "must be from 0 to 100"},
		{group("size = 1\nrepair {\nreboots = true\n}"), 6, "reboots must be a number"},
		{group("size = 1\nrepair {\nreboot = 1\n}"), 6, `Did you mean "reboots"?`},
		{group("size = 1\nmax_age = \"30d\""), 5, "the largest unit is the hour"},
		{group("size = 1\nmax_age = 30"), 5, "must be a duration"},
		{group("size = 1\nhealth { http = \"http://host/\" }"), 5, "must be a path"},
		{group("size = 1\nhealth {\ntcp = true\ntls {}\n}"), 7, "Unused tls block"},
		{group("size = 1\nhealth {\nhttp = \"/\"\nhttps = \"/\"\n}"), 7, "together with http"},
		{group("size = 1\nhealth {\nhttps = \"/\"\ntls { ca = \"ca.pem\" }\n}"), 7, `file("ca.pem")`},
		{group("size = 1\nhook \"before-destroy\" { command = [\"x\"] }"), 5, `Did you mean "before_destroy"?`},
		{group("size = 1\nhook \"after_destroy\" { command = [] }\nhook \"before_create\" { command = [\"x\"] }"), 5, "must name a program"},
		{group("size = 1\nhook \"after_destroy\" { command = \"./x.sh\" }"), 5, "must be a list"},
		{group("size = 1\nhook \"after_destroy\" { comand = [\"x\"] }"), 5, `Did you mean "command"?`},
		{group("size = 1\nhook \"after_destroy\" {\ncommand = [\"x\"]\non_failure = \"stop\"\n}"), 7, `"halt", "continue" or "revert"`},
		{group("size = 1\nplacement \"a\" {}\nplacement \"a\" {}"), 6, "used twice"},
		{group("size = 1\nupdate { waves = [5, \"10%\", 2] }"), 5, "must rise from above zero"},
		{group("size = 1\nupdate { waves = [0.25] }"), 5, "whole percentages"},
		{group("size = 1\nupdate { waves = \"25%\" }"), 5, "waves must be a list"},
		{strings.Replace(gated("max = 1"), `"x"`, `"x", "$(REMUDA_REV)"`, 1), 6, "a gate has only"},
		{gated(""), 6, "set max, min or both"},
		{gated("min = 2\nmax = 1"), 8, "no reading could pass"},
		{gated("max = 1\non_no_data = \"ignore\""), 9, `"wait", "pass" or "fail"`},
		{group("size = 1\ncheck \"redy\" { tcp = true }"), 5, `Did you mean "ready"?`},
		{group("size = 1\ncheck \"busy\" { tcp = true }\ncheck \"busy\" { tcp = true }"), 6, "Duplicate check block"},
		{group("size = 1\ncheck \"ready\" {\ntcp = true\nmax_wait = \"1m\"\n}"), 7, `"max_wait" is not expected`},
		{group("size = 1\ncheck \"ready\" {}"), 5, "exactly one of http"},
		{group("size = 1\ncheck \"leader\" { tcp = true }"), 5, "only a quorum's members can lead"},
		{group("members = [\"a\"]\nhook \"handover\" { command = [\"x\"] }"), 5, `needs a check "leader"`},
		{group("size = 1\nhealth {\ntcp = true\nheaders = { Host = \"a\" }\n}"), 7, "applies only to http"},
		{group("size = 1\nhealth {\nhttp = \"/\"\nheaders = { \"Host:\" = \"a\" }\n}"), 7, "no colon or space"},
		{group("size = 1\nhealth {\nhttp = \"/\"\nheaders = { Key = \"a\\r\\nB: c\" }\n}"), 7, "holds a line break"},
		{group("size = 1\nhealth {\nhttp = \"/\"\nheaders = { Host = \"https://a/\" }\n}"), 7, "Host must be a name"},
		{group("size = 1\nplacement \"\" {}"), 5, "not a valid name"},
		{group("size = 1\nplacement \"a\" { provider = instance.fake.other }"), 5, "template.image is required"},
		{autoscaled(metric + "\n}\nsize = 1\nrepair {"), 12, "Both size and autoscale"},
		{autoscaled("metric \"z\" {\ncommand = [\"x\"]\n}\n" + metric), 7, "either per_instance or target"},
		{autoscaled("schedule \"s\" {\ncron = \"0 8 * *\"\nduration = \"1h\"\nmin = 2\n}"), 8, "minute, hour, day"},
		{autoscaled("schedule \"s\" {\ncron = \"@daily\"\nduration = \"1h\"\nmin = 2\ntimezone = \"Berlin\"\n}"), 11, "IANA"},
		{autoscaled("schedule \"s\" {\ncron = \"@daily\"\nduration = \"1h\"\nmin = 6\n}"), 10, "from 0 to 5"},
		{scaler(`imgae = "x"`), 6, "not expected here"},
		{scaler(`zon = "x"`), 6, `Did you mean "zone"?`},
		{scaler(`env { a = 1 }`), 6, "use the equals sign"},
		{scaler(`env = { a = [] }`), 6, `entry "a" must be a string`},
		{scaler(`command = ["a", null]`), 6, "element 1 must not be null"},
		{scaler("disks { id = \"a\" }\ndisks {}"), 7, "template.disks.1.id is required"},
		{scaler("script = <<-EOT \necho 'a'\nEOT"), 6, "not even a space"},
		{scaler(`zone = west`), 6, "Put text in quotes"},
		{scaler(`zone = each.key`), 6, "a group with members"},
		{scaler(`zone = timestamp()`), 6, "differs between runs"},
		{scaler(`zone = uper("a")`), 6, `Did you mean "upper"?`},
		{scaler(`zone = file("absent")`), 6, "cannot read absent: no such file"},
		{scaler(`zone = var.zon`) + `variable "zone" {}`, 6, `Did you mean "zone"?`},
		{scaler(`zone = zone`) + `variable "zone" {}`, 6, "Did you mean var.zone?"},
		{scaler("zone = var.zone\nscript = var.zone") + `variable "zone" {}`, 10, "REMUDA_VAR_zone"},
		{scaler(`zone = local.a`) + "locals {\na = local.b\nb = local.a\n}", 11, "local.a refers to local.b refers to local.a"},
		{strings.Replace(scaler(""), "fake.lab", "fake.lap", 1), 2, `Did you mean "instance.fake.lab"?`},
		{strings.Replace(scaler(""), "fake.lab", "aws.prod", 1), 2, "There are: instance.fake.lab, instance.fake.other."},
		{strings.Replace(scaler(""), "lab", "new", 1) + `instance "fake" "new" {}`, 2, "restart it"},
		{"group \"a\" {\nsize = 1\n}", 1, "provider is required"},
		{"group \"a\" {\nsize = 1\nprovder = instance.fake.lab\n}", 3, `Did you mean "provider"?`},
		{"group \"a\" {\nmembers = [\"a\"]\nprovder = instance.fake.lab\n}", 3, `Did you mean "provider"?`},
		{scaler("") + scaler(""), 9, "already one at main.hcl:1"},
		{scaler("") + `group "WEB" {}`, 9, "Duplicate group"},
		{scaler("") + `registry "web" {}`, 9, "same name"},
		{"elector \"a\" {}\nelector \"b\" {}", 2, "Duplicate elector"},
		{"locals { a = 1 }\nlocals { a = 1 }", 2, "Duplicate local"},
		{`group "a b" {}`, 1, "not a valid name"},
		{`gruop "a" {}`, 1, `Did you mean "group"?`},
		{"# nothing\n", 0, "Empty configuration"},
		{"cluster \"a\" {}\n# caf\xe9", 0, "Line 2 is not UTF-8"},
	} {
		t.Run(test.want, func(t *testing.T) {
			specs, err := files{"main.hcl": test.text}.groups(t, Options{})
			assert.Nil(t, specs)
			found := diagnostics(t, err)
			require.Len(t, found, 1, "%v", err)
			assert.Equal(t, test.line, found[0].Line, "%v", err)
			assert.ErrorContains(t, err, test.want)
		})
	}
}

func TestRendering(t *testing.T) {
	_, err := files{"main.hcl": scaler("\tzon = \"\x1b[2J\"")}.groups(t, Options{})
	assert.Equal(t, `Error: Unsupported argument
  main.hcl:6:2
  6 | 	zon = " [2J"
    | 	^^^
  An argument named "zon" is not expected here. Did you mean "zone"?
`, rendered(t, err))
	assert.JSONEq(t, `[{"summary": "Unsupported argument", "file": "main.hcl", "line": 6, "column": 2, "snippet": "\tzon = \" [2J\"",
		"detail": "An argument named \"zon\" is not expected here. Did you mean \"zone\"?"}]`, string(lo.Must(json.Marshal(err))))

	var coloured strings.Builder
	require.NoError(t, diagnostics(t, err).Render(&coloured, true))
	assert.Contains(t, coloured.String(), "\x1b[1;31m\t^^^\x1b[0m")
}

func TestManyErrorsAreCutShort(t *testing.T) {
	wrong := lo.Times(100, func(i int) string { return fmt.Sprintf("wrong%d = 1", i) })
	_, err := files{"main.hcl": scaler(strings.Join(wrong, "\n"))}.groups(t, Options{})
	found := diagnostics(t, err)
	require.Len(t, found, maxDiagnostics+1)
	assert.Equal(t, 6, found[0].Line)
	assert.Equal(t, "Too many errors", found[maxDiagnostics].Summary)
}

func TestErrorsInOtherFilesPointThere(t *testing.T) {
	_, err := files{"main.hcl": scaler(`script = templatefile("boot.tpl", { name = 1 })`), "boot.tpl": "\necho ${nam}"}.groups(t, Options{})
	assert.ErrorContains(t, err, `boot.tpl:2:8: Unknown variable: There is no variable named "nam". Did you mean "name"?`)

	_, err = files{"main.hcl.json": "{\n\"group\": {},\n}"}.groups(t, Options{})
	assert.ErrorContains(t, err, "main.hcl.json:3:1: Invalid JSON")

	_, err = files{"notes.txt": ""}.groups(t, Options{})
	assert.ErrorContains(t, err, "holds no .hcl")
	_, err = Load([]string{"absent.hcl"}, Options{})
	assert.EqualError(t, err, "Cannot read absent.hcl: No such file or directory.")
}

func TestLocatePointsAPluginsObjectionsAtLines(t *testing.T) {
	config := files{"main.hcl": `group "web" {
  provider = instance.fake.lab
  size     = 1
  template {
    image     = "v1"
    zone      = "default"
    user_data = "pass\"word"
    disks { id = "a" }
    disks { id = "b" }
  }
  placement "a" {
    template { zone = "a" }
  }
  placement "b" {
    template { port = 1 }
  }
  placement "c" {}
}`}.load(t, Options{})
	lo.Must(config.Groups(schemas))

	for problem, line := range map[fleet.Problem]int{
		{Slot: "a", Field: "zone"}:         12,
		{Slot: "b", Field: "zone"}:         6,
		{Slot: "a", Field: "image"}:        5,
		{Slot: "a", Field: "disks.1.id"}:   9,
		{Slot: "a", Field: "disks.0.size"}: 8,
		{Slot: "b", Field: "spot"}:         15,
		{Slot: "c", Field: "port"}:         4,
		{Slot: "c"}:                        4,
	} {
		problem.Group = "web"
		assert.Equal(t, line, diagnostics(t, config.Locate(fmt.Errorf("plan: %w", fleet.Problems{problem})))[0].Line, "%+v", problem)
	}

	shared := diagnostics(t, config.Locate(fleet.Problems{
		{Group: "web", Slot: "a", Field: "user_data", Message: "no"},
		{Group: "web", Slot: "b", Field: "user_data", Message: "no"},
		{Group: "web", Slot: "b", Field: "user_data", Message: "never"},
	}))
	require.Len(t, shared, 2)
	assert.Equal(t, `In group "web", a, b: no`, shared[0].Detail)

	located := config.Locate(fleet.Problems{{Group: "web", Field: "user_data", Message: `bad: pass"word or "pass\"word"`}})
	assert.Contains(t, rendered(t, located), `bad: (sensitive) or "(sensitive)"`)
	assert.NotContains(t, rendered(t, located), "word")

	assert.EqualError(t, config.Locate(fleet.Problems{{Group: "gone", Message: "no"}}), `Invalid template: In group "gone": no`)
	other := errors.New("other")
	assert.Same(t, other, config.Locate(other))
}
