package config

import (
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"

	"github.com/remuda/remuda/core/internal/fleet"
)

var (
	defaultProbe = fleet.HealthCheck{Interval: fleet.Duration(10 * time.Second), Timeout: fleet.Duration(5 * time.Second)}

	probeItems     = []string{"http", "https", "headers", "tcp", "command", "port", "interval", "timeout", "tls{}"}
	probeTLSSchema = bodySchema("ca", "server_name", "skip_verify")
	healthSchema   = bodySchema(slices.Concat(probeItems, []string{"failures", "grace"})...)
	checkSchemas   = map[fleet.Role]*hcl.BodySchema{
		fleet.Ready:  bodySchema(slices.Concat(probeItems, []string{"failures"})...),
		fleet.Leader: bodySchema(probeItems...),
		fleet.Busy:   bodySchema(slices.Concat(probeItems, []string{"max_wait"})...),
	}
)

func (b block) health() *fleet.HealthCheck {
	b, ok := b.single("health", healthSchema)
	if !ok {
		return nil
	}
	check := b.probe()
	check.Failures, check.Grace = 3, fleet.Duration(5*time.Minute)
	b.integer("failures", &check.Failures)
	b.duration("grace", &check.Grace)
	return &check
}

func (b block) checks() (checks map[fleet.Role]*fleet.Check) {
	for _, source := range b.content.Blocks.OfType("check") {
		role := fleet.Role(source.Labels[0])
		switch {
		case !b.knownLabel(source, "role", asStrings(fleet.Roles[:])):
			continue
		case checks[role] != nil:
			b.fail(source.DefRange, "Duplicate check block", "There is already a check %q. A command can combine several tests.", role)
		}
		b := b.enter(source, "check."+string(role), checkSchemas[role])
		check := &fleet.Check{HealthCheck: b.probe()}
		switch role {
		case fleet.Ready:
			check.Failures = 1
			b.integer("failures", &check.Failures)
		case fleet.Busy:
			check.MaxWait = fleet.Duration(time.Hour)
			b.duration("max_wait", &check.MaxWait)
		}
		checks = lo.Assign(checks, map[fleet.Role]*fleet.Check{role: check})
	}
	return checks
}

// probe reads what health and check blocks have in common.
func (b block) probe() fleet.HealthCheck {
	check := defaultProbe
	plain := b.secretText("http", &check.HTTP)
	secure := b.secretText("https", &check.HTTP)
	if plain && secure {
		b.invalid("https", errors.New("cannot be set together with http"))
	}
	if secure {
		check.TLS = &fleet.ProbeTLS{}
	}
	if tls, ok := b.single("tls", probeTLSSchema); ok && secure {
		tls.secretText("ca", &check.TLS.CA)
		tls.text("server_name", &check.TLS.ServerName)
		tls.flag("skip_verify", &check.TLS.SkipVerify)
	} else if ok {
		b.fail(tls.header, "Unused tls block", `It applies only to a probe with https = "/path".`)
	}
	if headers, ok := b.secret("headers", stringMap); ok && headers.LengthInt() > 0 {
		check.Headers = lo.MapValues(headers.AsValueMap(), func(value cty.Value, _ string) string { return value.AsString() })
	}
	b.flag("tcp", &check.TCP)
	b.command(&check.Command)
	b.integer("port", &check.Port)
	b.duration("interval", &check.Interval)
	b.duration("timeout", &check.Timeout)
	return check
}
