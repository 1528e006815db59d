package fleet

import (
	"crypto/x509"
	"maps"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/samber/lo"
	"golang.org/x/net/http/httpguts"
)

func (c checker) health(check HealthCheck) {
	c.probe(check)
	c.count("failures", check.Failures, 1, MaxSize)
	c.duration("grace", check.Grace, 0)
}

func (c checker) check(role Role, check *Check) {
	if check == nil || !slices.Contains(Roles[:], role) {
		c.fail("", "a check is one of %s, %s and %s", Ready, Leader, Busy)
		return
	}
	c.probe(check.HealthCheck)
	if role == Ready {
		c.count("failures", check.Failures, 1, MaxSize)
	}
	c.duration("max_wait", check.MaxWait, 0)
	c.require(check.Failures == 0 || role == Ready, "failures", "applies only to health and ready")
	c.require(check.MaxWait == 0 || role == Busy, "max_wait", "applies only to busy")
	c.require(check.Grace == 0, "grace", "applies only to health")
}

func (c checker) probe(check HealthCheck) {
	c.require(lo.Count([]bool{check.HTTP != "", check.TCP, check.Command != nil}, true) == 1, "",
		"set exactly one of http, https, tcp and command")
	if check.HTTP != "" {
		_, err := url.ParseRequestURI(check.HTTP)
		c.require(err == nil && strings.HasPrefix(check.HTTP, "/"), lo.Ternary(check.TLS == nil, "http", "https"),
			`must be a path such as "/healthz"; the address is the instance's own`)
	}
	if check.TLS != nil {
		c.require(check.HTTP != "", "tls", "applies only to https")
		c.require(check.TLS.CA == "" || x509.NewCertPool().AppendCertsFromPEM([]byte(check.TLS.CA)), "tls.ca",
			`must be certificates in PEM form, as from file("ca.pem")`)
	}
	if check.Command != nil {
		c.command(check.Command)
	}
	c.count("port", check.Port, 0, math.MaxUint16)
	c.duration("interval", check.Interval, MinInterval)
	c.duration("timeout", check.Timeout, MinInterval)
	c.headers(check)
}

// headers quotes no value, since it may be a secret.
func (c checker) headers(check HealthCheck) {
	c.require(len(check.Headers) == 0 || check.HTTP != "", "headers", "applies only to http and https")
	c.atMost("headers", len(check.Headers), MaxHeaders)
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(check.Headers)) {
		value, folded := check.Headers[name], strings.ToLower(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			c.fail("headers", `each key must be the name of a header alone, such as "Host", with no colon or space`)
		case seen[folded]:
			c.fail("headers", "%.80s is set twice, if case is ignored", name)
		case !httpguts.ValidHeaderFieldValue(value):
			c.fail("headers", "the value of %.80s holds a line break or another control character; trimspace() removes one from the end of a file", name)
		case folded == "host" && (value == "" || !httpguts.ValidHostHeader(value)):
			c.fail("headers", `Host must be a name such as "shop.example.com", with any port`)
		}
		seen[folded] = true
	}
}

func (c checker) hook(hook Hook) {
	if !slices.Contains(HookPoints, hook.Point) {
		c.fail("", "%.80q is not one of %v", hook.Point, HookPoints)
	}
	if utf8.RuneCountInString(hook.Name) > MaxHookName || strings.ContainsFunc(hook.Name, unicode.IsControl) {
		c.fail("name", "must be one line of at most %d characters", MaxHookName)
	}
	c.require(!hook.Continue || !hook.Revert, "on_failure", "cannot be both continue and revert")
	c.command(hook.Command)
	c.duration("timeout", hook.Timeout, MinInterval)
}

func (c checker) release(update Update) {
	c.atMost("waves", len(update.Waves), MaxWaves)
	largest := map[bool]int{} // among counts, and among percentages
	for _, wave := range update.Waves {
		c.amount("waves", wave)
		if wave.Value <= largest[wave.Percent] {
			c.fail("waves", `each is a total so far, so they must rise from above zero, as in [1, "25%%", "50%%"]; %s does not`, wave)
		}
		largest[wave.Percent] = wave.Value
	}
	c.duration("bake_time", update.BakeTime, 0)
	c.atMost("gate", len(update.Gates), MaxGates)
	names := map[string]bool{}
	for i, gate := range update.Gates {
		c.nth("gate", i).newName(gate.Name, names)
		c.nth("gate", i).gate(gate)
	}
}

var referencePattern = regexp.MustCompile(`\$\(REMUDA_(\w*)\)`)

func (c checker) gate(gate Gate) {
	c.source(gate.Source)
	for _, reference := range referencePattern.FindAllStringSubmatch(gate.Query+" "+strings.Join(gate.Command, " "), -1) {
		if !slices.Contains([]string{"GROUP", "REVISION", "STABLE_REVISION"}, reference[1]) {
			c.fail("", "a gate has only $(REMUDA_GROUP), $(REMUDA_REVISION) and $(REMUDA_STABLE_REVISION)")
		}
	}
	c.require(gate.Min != nil || gate.Max != nil, "", "set max, min or both")
	c.require(gate.Min == nil || !math.IsInf(*gate.Min, 0), "min", "is too large a number")
	c.require(gate.Max == nil || !math.IsInf(*gate.Max, 0), "max", "is too large a number")
	c.require(gate.Min == nil || gate.Max == nil || *gate.Min <= *gate.Max, "min", "is above max, so no reading could pass")
	c.duration("interval", gate.Interval, MinInterval)
	c.count("failures", gate.Failures, 1, MaxSize)
	c.require(slices.Contains([]NoDataPolicy{NoDataWaits, NoDataPasses, NoDataFails}, gate.OnNoData), "on_no_data", `must be "wait", "pass" or "fail"`)
}

func (c checker) autoscale(policy Autoscale) {
	c.count("min", policy.Min, 0, MaxSize)
	c.count("max", policy.Max, max(policy.Min, 1), MaxSize)
	c.duration("interval", policy.Interval, MinInterval)
	c.duration("scale_in_after", policy.ScaleInAfter, 0)
	c.require(len(policy.Metrics)+len(policy.Schedules) > 0, "", "needs at least one metric or schedule block")
	c.atMost("metric", len(policy.Metrics), MaxMetrics)
	c.atMost("schedule", len(policy.Schedules), MaxSchedules)

	metrics, schedules := map[string]bool{}, map[string]bool{}
	for i, metric := range policy.Metrics {
		c.nth("metric", i).newName(metric.Name, metrics)
		c.nth("metric", i).metric(metric)
	}
	for i, schedule := range policy.Schedules {
		c := c.nth("schedule", i)
		c.newName(schedule.Name, schedules)
		c.window(schedule.Window)
		c.count("min", schedule.Min, 0, policy.Max)
	}
}

func (c checker) newName(name string, seen map[string]bool) {
	c.noError("", CheckName(name))
	if seen[name] {
		c.fail("", "the name %q is used twice", name)
	}
	seen[name] = true
}

func (c checker) source(source Source) {
	switch {
	case (source.Prometheus == "") == (source.Command == nil):
		c.fail("", "set either prometheus with query, or command")
	case source.Command != nil:
		c.command(source.Command)
		c.require(source.Query == "", "query", "applies only to prometheus")
	default:
		// The address is not quoted back, since it may hold a password.
		address, err := url.Parse(source.Prometheus)
		c.require(err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https"),
			"prometheus", `must be an address such as "http://127.0.0.1:9090"`)
		c.require(strings.TrimSpace(source.Query) != "", "query", "is required with prometheus")
	}
}

func (c checker) metric(metric Metric) {
	c.source(metric.Source)
	c.require((metric.PerInstance == 0) != (metric.Target == 0), "", "set either per_instance or target, to a number above zero")
	c.require(metric.PerInstance >= 0 && !math.IsInf(metric.PerInstance, 0), "per_instance", "must be above zero")
	c.require(metric.Target >= 0 && !math.IsInf(metric.Target, 0), "target", "must be above zero")
}

func (c checker) window(window Window) {
	if schedule, err := parseCron(window.Cron); err != nil {
		c.fail("cron", `must be minute, hour, day, month and weekday (Sunday is 0 or 7), as in "0 8 * * 1-5": %v`, err)
	} else {
		// The five years that the library searches from here hold a leap day.
		c.require(!schedule.Next(time.Unix(0, 0).UTC()).IsZero(), "cron", "names a day that never comes")
	}
	c.duration("duration", window.Duration, Duration(time.Second))
	_, err := loadZone(window.Timezone)
	c.noError("timezone", err)
}
