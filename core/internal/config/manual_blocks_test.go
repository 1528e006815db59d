package config

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/remuda/remuda/core/internal/fleet"
)

// section describes one kind of block for the manual.
type section struct {
	name string
	// purpose goes in the tables of the blocks that may hold this one.
	purpose string
	// schemas are what the loader reads the block with. A block with none holds names that are not the core's.
	schemas []*hcl.BodySchema
	// within is a configuration with %s for the block's body, and least is a body that is enough.
	within string
	least  []string
	rows   []attribute
}

type attribute struct {
	name, example string
	// fallback is required, an HCL value, words, or nothing.
	fallback string
	meaning  string
	// within and least, where set, replace the section's.
	within string
	least  []string
	// inQuorum is the default in a quorum, if that is another.
	inQuorum string
}

const (
	required = "required"

	inScaler = "group \"web\" {\nprovider = instance.fake.lab\nsize = 4\ntemplate { image = \"v1\" }\n%s\n}"
	inQuorum = "group \"db\" {\nprovider = instance.fake.lab\nmembers = [\"a\", \"b\", \"c\"]\ntemplate { image = \"v1\" }\n%s\n}"
	inGroup  = "group \"web\" {\ntemplate { image = \"v1\" }\n%s\n}"
)

// nested returns a configuration with blocks, each inside the one before, in place of its %s.
func nested(within string, headers ...string) string {
	for _, header := range headers {
		within = fmt.Sprintf(within, header+" {\n%s\n}")
	}
	return within
}

func body(lines ...string) []string { return append([]string{}, lines...) }

func readWith(schemas ...*hcl.BodySchema) []*hcl.BodySchema { return schemas }

var (
	inAutoscale = nested(fmt.Sprintf(inGroup, "provider = instance.fake.lab\n%s"), "autoscale")
	inBounds    = fmt.Sprintf(inAutoscale, "min = 1\nmax = 50\n%s")

	sourceRows = func(rest string) []attribute {
		return []attribute{
			{name: "prometheus", example: `"http://prometheus:9090"`, least: body(`query = "up"`, rest), meaning: "A Prometheus server, with any `user:password@`. Redirects are not followed."},
			{name: "query", example: `"sum(jobs)"`, least: body(`prometheus = "http://prometheus"`, rest), meaning: "An instant query that gives a scalar or one series."},
			{name: "command", example: `["./count.sh"]`, meaning: "A command that prints one number. Set this, or `prometheus` with `query`."},
		}
	}
	windowRows = []attribute{
		{name: "cron", example: `"0 8 * * MON-FRI"`, fallback: required, meaning: "When it starts: minute, hour, day, month and weekday, where 0 and 7 are Sunday. `@hourly`, `@daily`, `@weekly`, `@monthly` and `@yearly` work too."},
		{name: "duration", example: `"10h"`, fallback: required, meaning: "How long it lasts, as elapsed time."},
		{name: "timezone", example: `"Europe/Berlin"`, fallback: `"UTC"`, meaning: "An IANA time zone."},
	}
	probeRows = []attribute{
		{name: "http", example: `"/healthz"`, least: body(), meaning: "A path that must answer 2xx. Set exactly one of `http`, `https`, `tcp` and `command`."},
		{name: "https", example: `"/healthz"`, least: body(), meaning: "The same, over TLS."},
		{name: "tcp", example: `true`, least: body(), meaning: "The port must accept a connection."},
		{name: "command", example: `["./probe.sh"]`, least: body(), meaning: "A command that must exit with 0."},
		{name: "headers", example: `{ Host = "shop.example.com" }`, meaning: "Headers for `http` or `https`."},
		{name: "port", example: `8080`, fallback: "the instance's", meaning: "The port to probe."},
		{name: "interval", example: `"30s"`, fallback: `"10s"`, meaning: "The time between probes."},
		{name: "timeout", example: `"2s"`, fallback: `"5s"`, meaning: "How long one probe may take."},
	}
)

var sections = []section{
	{
		name: "cluster", purpose: "Names the cluster, and is required. Remuda changes only instances that are tagged with this name.",
		schemas: readWith(clusterSchema), within: nested("%s", `cluster "shop"`),
		rows: []attribute{{name: "name", example: `"shop-staging"`, fallback: "the label", meaning: "Overrides the label, so that a variable can set it. `plan` and `apply` refuse a name that is not the core's."}},
	},
	{
		name: "instance", purpose: "A provider of machines, run as the plugin `remuda-instance-TYPE`. It also takes that plugin's settings, which `remuda plugin schema` lists.",
		schemas: readWith(bodySchema(ownItems("instance")...)), within: nested("%s", `instance "fake" "eu"`),
		rows: []attribute{{name: "poll_interval", example: `"30s"`, fallback: `"10s"`, meaning: "How often to list instances. If it is not set, large fleets are listed less often."}},
	},
	{name: "elector", purpose: "The plugin that picks the leader and keeps the ledger, with its settings. A lone core needs none.", schemas: readWith(bodySchema(ownItems("elector")...))},
	{name: "state", purpose: "The plugin that shares status, nodes and events among cores, with its settings. It is optional.", schemas: readWith(bodySchema(ownItems("state")...))},
	{
		name: "plugin", purpose: "How to start the plugin's program.", schemas: readWith(pluginSchema), within: nested("%s", `instance "fake" "eu"`, "plugin"),
		rows: []attribute{
			{name: "path", example: `"bin/my-plugin"`, meaning: "The program. Without this it is looked for in `--plugin-dir`, beside `remuda`, then on PATH."},
			{name: "sha256", example: `chomp(file("plugin.sha256"))`, meaning: "The program's SHA-256 in hexadecimal, which is checked before it starts."},
			{name: "env", example: `{ AWS_PROFILE = "prod" }`, meaning: "Further environment variables."},
		},
	},
	{
		name: "registry", purpose: "Adds machines that Remuda does not manage to discovery. No group may have the same name.",
		schemas: readWith(registrySchema), within: nested("%s", `registry "old"`), least: body("provider = instance.fake.lab"),
		rows: []attribute{
			{name: "provider", example: `instance.aws.prod`, fallback: required, meaning: "The `instance` block that lists them."},
			{name: "match", example: `"^old-"`, fallback: "all", meaning: "A regular expression (RE2) for their names."},
		},
	},
	{
		name: "resources", purpose: "The size to report for machines whose provider reports none.",
		schemas: readWith(resourcesSchema), within: nested("registry \"old\" {\nprovider = instance.fake.lab\n%s\n}", "resources"),
		rows: []attribute{{name: "cpus", example: `2`, meaning: "Processors."}, {name: "memory_mb", example: `4096`, meaning: "Memory, in megabytes."}},
	},
	{
		name: "discovery", purpose: "Serves the instances' addresses over DNS.", schemas: readWith(discoverySchema), within: nested("%s", "discovery"),
		rows: []attribute{{name: "dns", example: `"127.0.0.1:8600"`, meaning: "Where each core listens, on UDP and TCP. Port 0 picks a free port and logs it."}},
	},
	{
		name: "notify", purpose: "Sends events to a webhook.", schemas: readWith(notifySchema), within: nested("%s", `notify "chat"`), least: body(`url = "https://example.com"`),
		rows: []attribute{
			{name: "url", example: `"https://example.com/hook"`, fallback: required, meaning: "Where the leader posts. It is never shown, and redirects are not followed."},
			{name: "format", example: `"slack"`, fallback: `"json"`, meaning: "`\"json\"` sends the event as `remuda events --json` prints it. `\"slack\"` sends text for an incoming webhook."},
			{name: "events", example: `["blocked"]`, fallback: "every warning", meaning: "The [types](events.md) to send."},
			{name: "secret", example: `chomp(file("hook.key"))`, meaning: "Adds the header `Remuda-Signature: sha256=HEX`, which is the body's HMAC-SHA256."},
		},
	},
	{
		name: "group", purpose: "A set of instances that Remuda keeps running.",
		schemas: readWith(groupSchema), within: inGroup, least: body("provider = instance.fake.lab", "size = 4"),
		rows: []attribute{
			{name: "provider", example: `instance.aws.prod`, fallback: required, meaning: "The `instance` block that launches its machines. Leave it out if every placement has its own."},
			{name: "size", example: `3`, meaning: "How many instances a scaler has, from 0. Set exactly one of `size`, `autoscale` and `members`."},
			{name: "members", example: `["a", "b", "c"]`, least: body("provider = instance.fake.lab"), meaning: "A quorum's names, or a map from name to any value. Its `template`, `health`, `check` and `hook` blocks see each member as `each.key` and `each.value`."},
			{name: "for_each", example: `toset(["eu", "us"])`, meaning: "A set or a map, which makes the group `NAME-KEY` for each key. It is in `each` and, even where that is a member, in `this`."},
			{name: "depends_on", example: `[group.cache]`, fallback: `[]`, meaning: "Groups that are launched and rolled out before this one. So is any whose `name`, `members` or `dns` it uses."},
			{name: "max_age", example: `"720h"`, fallback: "never", meaning: "Instances are replaced before they are this old."},
			{name: "drain_time", example: `"10s"`, fallback: `"0s"`, meaning: "How long an instance keeps running after it has left discovery."},
			{name: "rebalance_after", example: `"1h"`, fallback: `"30m"`, meaning: "The age at which an instance moves to a better placement. `\"0s\"` turns that off, and so does `max_surge = 0`."},
		},
	},
	{name: "template", purpose: "What to launch, in the fields of the provider's [plugin](../plugins)."},
	{
		name: "health", purpose: "A probe that decides whether an instance needs repair. Without one, the provider's word counts.",
		schemas: readWith(healthSchema), within: nested(inScaler, "health"), least: body(`http = "/"`),
		rows: slices.Concat(probeRows, []attribute{
			{name: "failures", example: `5`, fallback: `3`, meaning: "How many failed probes in a row make an instance unhealthy."},
			{name: "grace", example: `"10m"`, fallback: `"5m"`, meaning: "How long a new instance may take to pass its first probe."},
		}),
	},
	{
		name: "check", purpose: "A probe that guides removals: `\"ready\"` if the instance can serve, `\"busy\"` if it has work in hand, or `\"leader\"` if it leads its quorum.",
		schemas: readWith(checkSchemas[fleet.Ready], checkSchemas[fleet.Leader], checkSchemas[fleet.Busy]), within: nested(inScaler, `check "ready"`), least: body(`http = "/"`),
		rows: slices.Concat(probeRows, []attribute{
			{name: "failures", example: `2`, fallback: `1`, meaning: "Only in `\"ready\"`: how many failed probes in a row take an instance out of discovery."},
			{name: "max_wait", example: `"2h"`, fallback: `"1h"`, within: nested(inScaler, `check "busy"`), meaning: "Only in `\"busy\"`: how long a removal waits for one instance."},
		}),
	},
	{
		name: "tls", purpose: "How `https` checks the instance's certificate.", schemas: readWith(probeTLSSchema), within: nested(fmt.Sprintf(nested(inScaler, "health"), "https = \"/\"\n%s"), "tls"),
		rows: []attribute{
			{name: "ca", example: `file("ca.pem")`, fallback: "the system's", meaning: "The certificates to trust, as PEM text."},
			{name: "server_name", example: `"shop.example.com"`, fallback: "the `Host` header, or the address", meaning: "The name to expect."},
			{name: "skip_verify", example: `true`, fallback: `false`, meaning: "Accepts any certificate."},
		},
	},
	{
		name: "hook", purpose: "A command to run at `\"before_create\"`, `\"after_healthy\"`, `\"handover\"`, `\"before_destroy\"` or `\"after_destroy\"`. Several at one point run in the order written.",
		schemas: readWith(hookSchema), within: nested(inScaler, `hook "after_healthy"`), least: body(`command = ["true"]`),
		rows: []attribute{
			{name: "command", example: `["./join.sh"]`, fallback: required, meaning: "What to run. It gets [these variables](#commands)."},
			{name: "name", example: `"join"`, meaning: "What status and events call it."},
			{name: "timeout", example: `"30s"`, fallback: `"5m"`, meaning: "How long it may run."},
			{name: "on_failure", example: `"continue"`, fallback: `"halt"`, meaning: "`\"halt\"` blocks the group and tries again, `\"continue\"` goes on, and `\"revert\"` fails the rollout."},
		},
	},
	{
		name: "update", purpose: "How a new revision is rolled out.", schemas: readWith(updateSchema), within: nested(inScaler, "update"),
		rows: []attribute{
			{name: "max_surge", example: `2`, fallback: `"25%"`, inQuorum: `0`, meaning: "How far a scaler may go above its size. A percentage rounds up."},
			{name: "max_unavailable", example: `"10%"`, fallback: `0`, inQuorum: `1`, meaning: "How far the healthy instances may fall below the size. A percentage rounds down, but to 1 if there is no surge."},
			{name: "canary", example: `1`, fallback: `0`, meaning: "How many instances to replace before waiting for `remuda rollout promote`."},
			{name: "auto_promote", example: `true`, fallback: `false`, least: body("canary = 1"), meaning: "Goes on by itself once the canaries are healthy, have baked and pass the gates."},
			{name: "waves", example: `[1, "25%"]`, fallback: `[]`, meaning: "How many instances are new by the end of each wave. Percentages round up, and a last wave takes the rest."},
			{name: "bake_time", example: `"5m"`, fallback: `"0s"`, meaning: "How long to wait after each wave, the last included."},
			{name: "min_healthy_time", example: `"30s"`, fallback: `"0s"`, meaning: "How long a replacement must stay healthy before it enters service."},
			{name: "deadline", example: `"20m"`, fallback: `"10m"`, meaning: "How long one new instance has to become healthy and ready."},
			{name: "auto_revert", example: `false`, fallback: `true`, meaning: "Takes back a rollout that fails. Without it the rollout halts."},
			{name: "ignore_changes", example: `[image, "env.VERSION"]`, fallback: `[]`, meaning: "Template fields that reach new instances but replace none. A list or a repeated block can only be ignored whole."},
		},
	},
	{
		name: "gate", purpose: "A number that must stay within bounds during a rollout.",
		schemas: readWith(gateSchema), within: nested(inScaler, "update", `gate "errors"`), least: body(`command = ["true"]`, "max = 1"),
		rows: append(sourceRows("max = 1"), []attribute{
			{name: "min", example: `0.99`, meaning: "The lowest value that passes. Set `min`, `max` or both."},
			{name: "max", example: `0.01`, meaning: "The highest value that passes."},
			{name: "interval", example: `"1m"`, fallback: `"30s"`, meaning: "The time between readings."},
			{name: "failures", example: `3`, fallback: `1`, meaning: "How many readings out of bounds, with no pass between, fail the rollout."},
			{name: "on_no_data", example: `"pass"`, fallback: `"wait"`, meaning: "Whether a reading with no value counts as `\"pass\"` or `\"fail\"`. With `\"wait\"`, the rollout halts if there is still none after `deadline`."},
		}...),
	},
	{
		name: "repair", purpose: "How unhealthy instances are repaired.", schemas: readWith(repairSchema), within: nested(inScaler, "repair"),
		rows: []attribute{
			{name: "max_unhealthy", example: `3`, fallback: `"50%"`, meaning: "Repair stops while more instances than this, and more than one, are unhealthy. A percentage rounds down."},
			{name: "reboots", example: `1`, fallback: `0`, meaning: "How many reboots to try before an instance is replaced."},
		},
	},
	{
		name: "autoscale", purpose: "Sets a scaler's size to the largest demand of its metrics and schedules. It needs at least one of those.",
		schemas: readWith(autoscaleSchema), within: inAutoscale, least: body("min = 1", "max = 9", "metric \"m\" {\ncommand = [\"true\"]\ntarget = 1\n}"),
		rows: []attribute{
			{name: "min", example: `0`, fallback: required, meaning: "The smallest size."},
			{name: "max", example: `50`, fallback: required, meaning: "The largest size."},
			{name: "interval", example: `"1m"`, fallback: `"15s"`, meaning: "The time between samples."},
			{name: "scale_in_after", example: `"15m"`, fallback: `"5m"`, meaning: "How long demand must stay lower before the group shrinks."},
		},
	},
	{
		name: "metric", purpose: "A number that says how many instances are needed.",
		schemas: readWith(metricSchema), within: nested(inBounds, `metric "queue"`), least: body(`command = ["true"]`, "target = 1"),
		rows: append(sourceRows("target = 1"), []attribute{
			{name: "per_instance", example: `10`, least: body(`command = ["true"]`), meaning: "For a total, such as waiting jobs: demand is the value divided by this. Set this or `target`."},
			{name: "target", example: `60`, meaning: "For an average, such as CPU use: demand is instances × value / `target`."},
		}...),
	},
	{
		name: "schedule", purpose: "Raises the smallest size at set times.",
		schemas: readWith(scheduleSchema), within: nested(inBounds, `schedule "day"`), least: body(`cron = "@daily"`, `duration = "1h"`, "min = 2"),
		rows: slices.Concat(windowRows, []attribute{{name: "min", example: `10`, fallback: required, meaning: "The smallest size meanwhile, up to the group's `max`."}}),
	},
	{
		name: "placement", purpose: "One zone, machine type or provider to spread a scaler over. Its `template` is laid over the group's: maps and blocks merge, and lists replace.",
		schemas: readWith(placementSchema), within: nested(inScaler, `placement "a"`), least: body(`template { image = "v2" }`),
		rows: []attribute{
			{name: "priority", example: `1`, fallback: `0`, meaning: "Lower numbers are filled first. Equal ones share the size evenly."},
			{name: "provider", example: `instance.aws.prod`, fallback: "the group's", meaning: "If it is set, the placement inherits nothing from the group's template."},
		},
	},
	{
		name: "warm_pool", purpose: "Keeps spare instances for a scaler, booted and then stopped.", schemas: readWith(warmPoolSchema), within: nested(inScaler, "warm_pool"), least: body("size = 1"),
		rows: []attribute{
			{name: "size", example: `"25%"`, fallback: required, meaning: "How many to keep, on top of the group's size. A percentage rounds up."},
			{name: "state", example: `"suspended"`, fallback: `"stopped"`, meaning: "How they wait. Suspended instances keep their memory."},
			{name: "reuse", example: `true`, fallback: `false`, meaning: "Scaling in returns instances to the pool."},
		},
	},
	{
		name: "maintenance", purpose: "When to replace instances for `max_age`, and for notices that are over a day ahead.",
		schemas: readWith(maintenanceSchema), within: nested(fmt.Sprintf(inScaler, "max_age = \"720h\"\n%s"), "maintenance"), least: body(`cron = "@daily"`, `duration = "1h"`), rows: windowRows,
	},
	{
		name: "moved", purpose: "Renames a group, and keeps its instances.",
		schemas: readWith(movedSchema), within: nested(fmt.Sprintf(inScaler, "")+"\n%s", "moved"), least: body("from = group.old", "to = group.cache"),
		rows: []attribute{
			{name: "from", example: `group.www`, fallback: required, meaning: "The old name."},
			{name: "to", example: `group.web`, fallback: required, meaning: "The new name. One group of a `for_each` is `group.web[\"eu\"]`."},
		},
	},
	{
		name: "variable", purpose: "An input, used as `var.NAME`.", schemas: readWith(variableSchema), within: nested("%s", `variable "v"`),
		rows: []attribute{
			{name: "type", example: `list(string)`, fallback: "any", meaning: "A type, written as in Terraform."},
			{name: "default", example: `["a", "b"]`, meaning: "The value if none is given."},
			{name: "description", example: `"Where to run."`, meaning: "A note for readers."},
			{name: "sensitive", example: `true`, fallback: `false`, meaning: "Makes the value a [secret](#secrets)."},
			{name: "nullable", example: `false`, fallback: `true`, meaning: "Whether the value may be `null`."},
		},
	},
	{
		name: "validation", purpose: "A rule for the variable's value.",
		schemas: readWith(validationSchema), within: nested("%s", `variable "size"`, "validation"), least: body("condition = true", `error_message = "No."`),
		rows: []attribute{
			{name: "condition", example: `var.size > 0`, fallback: required, meaning: "What must be true."},
			{name: "error_message", example: `"Ask for at least one."`, fallback: required, meaning: "What to say if it is not."},
		},
	},
	{name: "locals", purpose: "Named values, used as `local.NAME`."},
}
