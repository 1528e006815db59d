package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

// tier is a scaler of six lines, with settings on the second and a script on the fifth.
func tier(name, settings, script string) string {
	return fmt.Sprintf("group %q {\n%s\nprovider = instance.fake.lab\nsize = 1\ntemplate { image = %s }\n}\n", name, settings, lo.CoalesceOrEmpty(script, `"v1"`))
}

const (
	database = "group \"db\" {\nprovider = instance.fake.lab\nmembers = { a = 1, b = 2 }\ntemplate { image = \"${each.key}.${group.db.name}\" }\n}\n"
	regions  = `for_each = toset(["eu", "us"])`
)

func TestWhatAGroupDependsOn(t *testing.T) {
	shared := database + `cluster "label" { name = lower("SHOP") }` + "\n" + tier("cache", regions, "") + "locals {\nurl = \"//${local.host}\"\nhost = group.db.dns\n}\n"
	for _, test := range []struct {
		settings, script, image string
		want                    []string
	}{
		{"", "", "v1", nil},
		{"depends_on = []", "", "v1", nil},
		{"depends_on = [group.db, group.db]", "", "v1", []string{"db"}},
		{"depends_on = [group.cache]", "", "v1", []string{"cache-eu", "cache-us"}},
		{`depends_on = [group.cache["us"], group.db]`, "", "v1", []string{"cache-us", "db"}},
		{"", "group.cache.eu.name", "cache-eu", []string{"cache-eu"}},
		{"", `join(",", [for c in group.cache : c.dns])`, "cache-eu.shop.remuda,cache-us.shop.remuda", []string{"cache-eu", "cache-us"}},
		{"", `join(",", [for k in ["us"] : group.cache[k].name])`, "cache-us", []string{"cache-eu", "cache-us"}},
		{"", `"${group.db.name}${group.db.members.b}"`, "db2", []string{"db"}},
		{"", "local.url", "//db.shop.remuda", []string{"db"}},
		{"", "group.web.dns", "web.shop.remuda", nil},
		{"", `[for group in ["x"] : group][0]`, "x", nil},
	} {
		t.Run(test.settings+test.script, func(t *testing.T) {
			// "app" is evaluated first, so that "web" gets the locals as they were remembered.
			specs := mustGroups(t, shared+tier("app", "", "local.url")+tier("web", test.settings, test.script))
			web := specs[len(specs)-1]
			assert.Equal(t, test.want, web.Policy.DependsOn)
			assert.JSONEq(t, fmt.Sprintf(`{"image": %q}`, test.image), string(web.Slots[0].Template))
		})
	}
}

func TestDependsOnInJSONSyntax(t *testing.T) {
	specs, err := files{"db.hcl": database + tier("cache", regions, ""), "web.hcl.json": `{"group": {"web": {
		"provider": "fake.lab", "size": 1, "template": {"image": "v1"}, "depends_on": ["group.db", "${group.cache.eu}"]}}}`}.groups(t, Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"cache-eu", "db"}, specs[3].Policy.DependsOn)
}

func TestAKeyTouchesNoOtherGroup(t *testing.T) {
	stack := func(keys string) map[string]fleet.Spec {
		return lo.KeyBy(mustGroups(t, "locals { regions = "+keys+" }\n"+`
group "db" {
  for_each = local.regions
  provider = instance.fake.lab
  members  = { for i in range(each.value) : "m${i}" => i }
  template { image = "${this.key} ${this.value} ${each.key} ${each.value}" }
}`+"\n"+tier("web", "for_each = local.regions", `"${each.key} ${this.value} ${length(group.db[each.key].members)}"`)), func(s fleet.Spec) string { return s.Name })
	}
	two, three := stack("{ eu = 2, us = 1 }"), stack("{ ap = 1, eu = 2, us = 1 }")
	assert.Equal(t, two, lo.OmitByKeys(three, []string{"db-ap", "web-ap"}))
	assert.Equal(t, []string{"db-eu"}, two["web-eu"].Policy.DependsOn)
	assert.JSONEq(t, `{"image": "eu 2 2"}`, string(two["web-eu"].Slots[0].Template))
	assert.JSONEq(t, `{"image": "eu 2 m1 1"}`, string(two["db-eu"].Slots[1].Template))
	assert.Empty(t, stack("{}"))
}

func TestForEachOverAnotherBlocksGroups(t *testing.T) {
	specs := mustGroups(t, tier("db", regions, "")+tier("web", "for_each = group.db", "each.value.name")+tier("lb", "", "group.web.eu.name"))
	assert.Equal(t, map[string][]string{
		"db-eu": nil, "db-us": nil, "web-eu": {"db-eu", "db-us"}, "web-us": {"db-eu", "db-us"}, "lb": {"web-eu"},
	}, dependenciesOf(specs))
}

func TestEachMistakeInAStackGetsOneErrorAtItsLine(t *testing.T) {
	many := func(n int) string { return fmt.Sprintf(`for_each = { for i in range(%d) : "k${i}" => i }`, n) }
	for _, test := range []struct {
		text string
		line int
		want string
	}{
		{tier("web", "depends_on = [group.bd]", "") + database, 2, `no group block named "bd" in these files. Did you mean "db"?`},
		{tier("web", "depends_on = [group.DB]", "") + database, 2, `named "DB"`},
		{tier("web", `depends_on = ["db"]`, "") + database, 2, "such as [group.db]"},
		{tier("web", `depends_on = group.db`, "") + database, 2, "must be a list of groups"},
		{tier("web", `depends_on = [{ name = "db" }]`, "") + database, 2, "must be a list of groups"},
		{tier("web", "depends_on = [group.web]", ""), 2, "depends on itself"},
		{tier("a", "", "group.b.name") + tier("b", "depends_on = [group.c]", "") + tier("c", "", "group.a.name"), 5, "a depends on b, which depends on c, which depends on a"},
		{tier("a", "for_each = group.b", "") + tier("b", "for_each = group.a", ""), 8, "group.a refers to group.b refers to group.a"},
		{tier("web", "", "group.db.addresses") + database, 5, `A group has no attribute "addresses". It has name, members and dns.`},
		{tier("web", "", "group.db.dns") + database, 5, "need the cluster block"},
		{tier("web", "", "group.app.members") + tier("app", "", ""), 5, "is a scaler"},
		{tier("web", "", "group"), 5, "named as group.NAME"},
		{tier("web", "", "group.app.name") + tier("app", regions, ""), 5, `no key "name"`},
		{tier("web", "", "group.app-eu.name") + tier("app", regions, ""), 5, `named as group.app["eu"]`},
		{tier("web", "", "this.key"), 5, "Only a group with for_each"},
		{tier("web", regions, "each.value.image"), 5, `in group "web-eu"`},
		{tier("web", `for_each = ["eu"]`, ""), 2, "toset"},
		{tier("web", `for_each = 2`, ""), 2, "a map, or a set of strings"},
		{tier("web", `for_each = toset([1])`, ""), 2, "a map, or a set of strings"},
		{tier("web", `for_each = "{eu=1}"`, ""), 2, "unless the variable has a type"},
		{tier("web", `for_each = null`, ""), 2, "not null"},
		{tier("web", `for_each = { "e u" = 1 }`, ""), 2, `"web-e u" is not a valid name`},
		{tier("web", `for_each = { "" = 1 }`, ""), 2, `"web-" is not a valid name`},
		{tier("web", `for_each = toset([var.s])`, "") + "variable \"s\" {\ndefault = \"x\"\nsensitive = true\n}", 2, "cannot be sensitive"},
		{tier("web", `for_each = { eu = 1, EU = 2 }`, ""), 1, "has that name already"},
		{tier("web", regions, "") + tier("web-eu", "", ""), 7, "the group block at main.hcl:1"},
		{tier("web", regions, "") + `registry "web-us" {}`, 1, "the registry block"},
		{tier("web", many(10_001), ""), 2, "at most 10000 groups"},
		{tier("a", many(6000), "") + tier("b", many(6000), ""), 7, "Too many groups"},
		{tier("web", "depends_on = [group.db]", "") + tier("db", many(1001), ""), 2, "the limit is 1000"},
		{tier("web", many(400), "length(group.db)") + tier("db", many(400), ""), 1, "100000 dependencies in all"},
	} {
		t.Run(test.want, func(t *testing.T) {
			_, err := files{"main.hcl": test.text}.groups(t, Options{})
			found := diagnostics(t, err)
			require.Len(t, found, 1, "%v", err)
			assert.Equal(t, test.line, found[0].Line, "%v", err)
			assert.ErrorContains(t, err, test.want)
		})
	}
}

func TestWiringCannotReferToAGroup(t *testing.T) {
	_, err := files{"main.hcl": database + "cluster \"c\" {}\ndiscovery { dns = local.a }\nlocals { a = group.db.name }"}.load(t, Options{}).Wiring()
	assert.ErrorContains(t, err, "Only a group block can refer to a group")
}

func TestSelect(t *testing.T) {
	config := files{"main.hcl": database + tier("web", regions, "group.db.name") + tier("lb", "", "group.web.eu.name") + tier("jobs", "", "")}.load(t, Options{})
	specs, err := config.Groups(schemas)
	require.NoError(t, err)
	for targets, want := range map[string]string{
		"db": "[db] []", "jobs db jobs": "[db jobs] []", "web-us": "[db web-us] [db]", "web": "[db web-eu web-us] [db]", "lb": "[db lb web-eu] [db web-eu]",
	} {
		selected, needed, err := config.Select(specs, strings.Fields(targets))
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprint(lo.Map(selected, func(s fleet.Spec, _ int) string { return s.Name }), needed), targets)
	}
	_, _, err = config.Select(specs, []string{"db", "job"})
	assert.ErrorContains(t, err, `Did you mean "jobs"?`)
	_, _, err = config.Select(specs, []string{`group.web["us"]`})
	assert.ErrorContains(t, err, `Did you mean "web-us"?`)
}

func BenchmarkForEach(b *testing.B) {
	for _, keys := range []int{500, 5000} {
		b.Run(fmt.Sprint(2*keys, " groups"), func(b *testing.B) {
			const each = "for_each = local.keys"
			config := files{"main.hcl": fmt.Sprintf("locals { keys = { for i in range(%d) : \"k${i}\" => i } }\n", keys) +
				tier("db", each, "") + tier("web", each, "group.db[each.key].name")}.load(b, Options{})
			for b.Loop() {
				_, err := config.Groups(schemas)
				require.NoError(b, err)
			}
		})
	}
}
