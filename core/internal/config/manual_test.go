package config

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/manual"
	"github.com/remuda/remuda/sdk/schema"
)

const page = "reference/configuration.md"

// isValue tells a default that is written in HCL from one that is put in words.
var isValue = regexp.MustCompile(`^(["\[\d]|true$|false$)`).MatchString

func TestManualHasEveryBlockAndAttribute(t *testing.T) {
	byName := lo.KeyBy(sections, func(s section) string { return s.name })
	reached := map[string]bool{}
	blockTable := func(blocks []hcl.BlockHeaderSchema) string {
		rows := [][]string{{"Block", "Meaning"}}
		for _, block := range lo.UniqBy(blocks, func(block hcl.BlockHeaderSchema) string { return block.Type }) {
			inner := byName[block.Type]
			require.NotEmpty(t, inner.purpose, "the block %s needs a section in manual_blocks_test.go", block.Type)
			reached[block.Type] = true
			header := block.Type
			for _, label := range block.LabelNames {
				header += " " + strconv.Quote(strings.ToUpper(label))
			}
			if header = manual.Code(header); inner.schemas != nil {
				header = "[" + header + "](#" + block.Type + ")"
			}
			rows = append(rows, []string{header, inner.purpose})
		}
		return lo.Ternary(len(blocks) > 0, manual.Table(rows...)+"\n", "")
	}
	text := blockTable(fileSchema.Blocks)
	for _, s := range sections {
		if s.schemas == nil {
			continue
		}
		var accepted, described []string
		var blocks []hcl.BlockHeaderSchema
		for _, items := range s.schemas {
			blocks = append(blocks, items.Blocks...)
			accepted = lo.Union(accepted, lo.Map(items.Attributes, func(a hcl.AttributeSchema, _ int) string { return a.Name }))
		}
		rows := [][]string{{"Attribute", "Example", "Default", "Meaning"}}
		for _, a := range s.rows {
			fallback := lo.Ternary(isValue(a.fallback), manual.Code(a.fallback), a.fallback)
			if a.inQuorum != "" {
				fallback += "; " + manual.Code(a.inQuorum) + " in a quorum"
			}
			rows, described = append(rows, []string{manual.Code(a.name), manual.Code(a.example), fallback, a.meaning}), append(described, a.name)
		}
		assert.ElementsMatch(t, accepted, described, "the attributes of %s in manual_blocks_test.go", s.name)
		text += "### " + s.name + "\n\n" + lo.Ternary(len(s.rows) > 0, manual.Table(rows...)+"\n", "") + blockTable(blocks)
	}
	assert.ElementsMatch(t, lo.Keys(byName), lo.Keys(reached))
	manual.Check(t, page, "manual_blocks_test.go", text)
}

// Each example must load. Leaving an attribute out must mean what its default does, and not what its example does.
func TestManualsExamplesAndDefaultsAreTrue(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	files{
		"ca.pem":   string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"hook.key": "secret\n", "plugin.sha256": strings.Repeat("ab", 32),
	}.write(t)
	for _, s := range sections {
		for _, a := range s.rows {
			t.Run(s.name+"."+a.name, func(t *testing.T) {
				others := lo.Reject(lo.Ternary(a.least == nil, s.least, a.least), func(line string, _ int) bool { return strings.HasPrefix(line, a.name+" =") })
				load := func(within, value string) (string, error) {
					return meaningOf(t, fmt.Sprintf(within, strings.Join(others, "\n")+lo.Ternary(value == "", "", "\n"+a.name+" = "+value)))
				}
				within := cmp.Or(a.within, s.within)
				unset, unsetErr := load(within, "")
				example, err := load(within, a.example)
				require.NoError(t, err)
				if a.fallback == required {
					require.ErrorContains(t, unsetErr, a.name)
				}
				if isValue(a.fallback) {
					require.NotEqual(t, unset, example)
					require.Equal(t, unset, lo.Must(load(within, a.fallback)))
				}
				if a.inQuorum != "" {
					within = nested(inQuorum, s.name)
					require.Equal(t, lo.Must(load(within, "")), lo.Must(load(within, a.inQuorum)))
				}
			})
		}
	}
}

// meaningOf returns all that the loader makes of some blocks, as text to compare.
func meaningOf(t *testing.T, blocks string) (string, error) {
	blocks += "\ninstance \"fake\" \"lab\" {}\ninstance \"aws\" \"prod\" {}\n" + strings.Replace(scaler(""), "web", "cache", 1)
	if !strings.HasPrefix(blocks, "cluster") {
		blocks += `cluster "shop" {}`
	}
	require.NoError(t, os.WriteFile("main.hcl", []byte(blocks), 0o644))
	config, err := Load([]string{"."}, Options{})
	if err != nil {
		return "", err
	}
	wiring, wiringErr := config.Wiring()
	groups, groupsErr := config.Groups(map[string][]schema.Field{"fake.lab": templateFields, "aws.prod": templateFields})
	proposal, err := config.Propose(groups)
	flags := lo.MapValues(config.variables, func(v *variable, _ string) []bool { return []bool{v.sensitive, v.nullable} })
	// These two tell a default that was written out from one that was left out.
	alike := strings.NewReplacer(`"PollIntervalSet":true`, `"PollIntervalSet":false`, `,"timezone":"UTC"`, "")
	return alike.Replace(string(lo.Must(json.Marshal([]any{wiring, proposal, flags})))), cmp.Or(wiringErr, groupsErr, err)
}

func TestManualHasEveryFunction(t *testing.T) {
	rows, listed := [][]string{{"For", "Functions"}}, []string{}
	for _, sort := range [][2]string{
		{"Numbers", "abs ceil floor log max min parseint pow signum sum"},
		{"Strings", "basename chomp dirname endswith format formatlist indent join lower regex regexall replace split startswith strcontains strrev substr title trim trimprefix trimspace trimsuffix upper"},
		{"Collections", "alltrue anytrue chunklist coalesce coalescelist compact concat contains distinct element flatten index keys length lookup merge one range reverse setintersection setproduct setsubtract setunion slice sort values zipmap"},
		{"Encodings", "base64decode base64encode csvdecode jsondecode jsonencode md5 sha1 sha256 urlencode"},
		{"Networks", "cidrhost cidrnetmask cidrsubnet"},
		{"Files as text, with Unix line ends", "file templatefile"},
		{"Files as they are", "filebase64 fileexists filesha256"},
		{"Types", "can nonsensitive sensitive tobool tolist tomap tonumber toset tostring try"},
	} {
		rows, listed = append(rows, []string{sort[0], manual.Code(strings.Fields(sort[1])...)}), append(listed, strings.Fields(sort[1])...)
	}
	require.NoError(t, new(Config).run(nil, func(e *evaluation) { assert.ElementsMatch(t, lo.Keys(e.functionsIn(".")), listed) }))
	manual.Check(t, page, "functionsIn", manual.Table(rows...))
}

func TestManualHasEveryVariableOfACommand(t *testing.T) {
	variables := [][]string{
		{"Variable", "Given to", "Holds"},
		{"REMUDA_GROUP", "all", "The group's name."},
		{"REMUDA_MEMBER", "hooks, checks", "The member's name, in a quorum."},
		{"REMUDA_INSTANCE_ID REMUDA_ADDRESS REMUDA_PORT", "hooks, checks", "The instance. They are empty in `before_create`, and for a member that retires with no instance."},
		{"REMUDA_REASON", "hooks", "Why the hook runs, as below."},
		{"REMUDA_PEERS", "hooks", "The other members that have an instance, as a JSON list of `member`, `id`, `address`, `port` and `health`."},
		{"REMUDA_SUCCESSOR", "the `handover` hook", "The member that is to lead."},
		{"REMUDA_REVISION REMUDA_STABLE_REVISION", "gates", "The new revision, and the one that it replaces. In a gate's `query` or `command`, write these and the group as `$(REMUDA_REVISION)`."},
		{"REMUDA_ADDR REMUDA_TOKEN REMUDA_CA_CERT", "all", "The core's address, a viewer's token and any `--ca-cert`, so that `remuda nodes` works. The token ends a minute after the command's timeout."},
	}
	var described, set []string
	for _, row := range variables[1:] {
		described, row[0] = append(described, strings.Fields(row[0])...), manual.Code(strings.Fields(row[0])...)
	}
	for _, name := range []string{"hooks/hooks.go", "engine/runner.go", "supervisor/gates.go", "autoscale/run.go"} {
		set = lo.Union(set, quoted(t, name, `"(REMUDA_\w+)`))
	}
	assert.ElementsMatch(t, append(set, "REMUDA_TOKEN"), described)

	reasons := [][]string{
		{"`REMUDA_REASON`", "Meaning"},
		{"bootstrap", "The group's first launch."},
		{"join", "Scaling out, or a new member that has not been healthy yet."},
		{"replace", "One instance takes another's place."},
		{"retire", "Scaling in, or a member that leaves."},
		{"destroy", "The whole group is being destroyed."},
		{"warm", "A launch into the warm pool, or a removal from it."},
		{"standby", "The instance goes on standby, or comes back."},
		{"reboot", "The instance is about to reboot, or has done so."},
	}
	described = nil
	for _, row := range reasons[1:] {
		described, row[0] = append(described, row[0]), manual.Code(row[0])
	}
	assert.ElementsMatch(t, quoted(t, "fleet/spec.go", ` Reason = "(.+)"`), described)
	manual.Check(t, page, "manual_test.go", manual.Table(variables...)+"\n"+manual.Table(reasons...))
}

// quoted returns what a pattern's group matches in a file of core/internal.
func quoted(t *testing.T, name, pattern string) []string {
	source, err := os.ReadFile("../" + name)
	require.NoError(t, err)
	return lo.Map(regexp.MustCompile(pattern).FindAllStringSubmatch(string(source), -1), func(match []string, _ int) string { return match[1] })
}

func TestManualHasTheLimits(t *testing.T) {
	// Two limits follow from what the work costs, and have no constant of their own.
	const heredocLines, largestExponent = 30_000, 300
	heredoc := func(lines int) hcl.Diagnostics {
		line := hclsyntax.Token{Type: hclsyntax.TokenStringLit, Bytes: make([]byte, 60)}
		return checkLiterals(slices.Repeat(hclsyntax.Tokens{line}, lines))
	}
	assert.Empty(t, heredoc(heredocLines))
	assert.NotEmpty(t, heredoc(heredocLines*11/10))
	assert.NoError(t, checkNumberText(fmt.Sprint("1e", largestExponent)))
	assert.Error(t, checkNumberText(fmt.Sprint("1e", largestExponent+2)))

	n, size := manual.Number, manual.Size
	manual.Check(t, page, "constants", manual.Table([][]string{
		{"Of", "At most"},
		{"Groups, counting each key of a `for_each`", n(fleet.MaxGroups)},
		{"A scaler's size", n(fleet.MaxSize)},
		{"A quorum's members", n(fleet.MaxMembers)},
		{"Dependencies", n(fleet.MaxDependencies) + " for a group, and " + n(fleet.MaxAllDependencies) + " in all"},
		{"A group's placements; hooks; metrics; schedules", n(fleet.MaxPlacements) + "; " + n(fleet.MaxHooks) + "; " + n(fleet.MaxMetrics) + "; " + n(fleet.MaxSchedules)},
		{"A rollout's waves; gates", n(fleet.MaxWaves) + "; " + n(fleet.MaxGates)},
		{"A probe's headers", n(fleet.MaxHeaders)},
		{"`repair.reboots`", n(fleet.MaxReboots)},
		{"A name; a hook's name", n(fleet.MaxNameLength) + "; " + n(fleet.MaxHookName) + " characters"},
		{"A duration", fmt.Sprintf("%d years; an interval or a timeout is at least %s", fleet.MaxDuration.Std()/(365*24*time.Hour), fleet.MinInterval)},
		{"One template, as JSON", size(fleet.MaxTemplateBytes)},
		{"One file; all configuration and variable files", size(maxFileBytes) + "; " + size(maxSourceBytes)},
		{"A heredoc or a template file", "about " + n(heredocLines) + " lines; read longer text with `file`"},
		{"Nesting of blocks, brackets or values", n(maxNesting) + " levels"},
		{"Template files that render one another", n(maxTemplateDepth) + " deep"},
		{"Operators in a row; locals that each refer to the next", n(maxOperators) + "; " + n(maxReferenceChain)},
		{"A number", fmt.Sprintf("%d characters, and from about 1e-%d to 1e%[2]d in size", maxDigits, largestExponent)},
		{"`range`", n(maxRange) + " numbers"},
		{"A set", n(maxSetElements) + " elements; each use sorts it, so prefer a map in a long loop"},
		{"A map or mixed list whose type is converted", n(int(math.Sqrt(maxExpressionWeight))/1000*1000) + " elements"},
		{"A regular expression", n(maxRegexSteps) + " characters, with its repeats written out"},
		{"One value", size(maxValueWeight) + ", counting " + n(valueWeight) + " bytes for each element"},
		{"The work of one expression", size(maxExpressionWeight) + " of values handled, or " + n(maxExpressionWeight/iterationWeight) + " turns of its loops"},
		{"The work of all groups in one command", size(maxTotalWeight) + " of values handled"},
	}...))
}
