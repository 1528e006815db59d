package api

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/manual"
)

const manualPage = "reference/api.md"

// described is a route as the manual has it. Its types are nil where it has no JSON of a fixed shape.
type described struct {
	pattern      string
	body, answer reflect.Type
	meaning      string
}

// reads describes a route that answers with the first result of one of the backend's methods.
func reads(pattern string, method any, meaning string) described {
	return described{pattern, nil, reflect.TypeOf(method).Out(0), meaning}
}

// takes describes a route whose handler is withBody(call).
func takes[Request, Response any](pattern string, _ func(*Server, *http.Request, Request) (Response, error), meaning string) described {
	return described{pattern, reflect.TypeFor[Request](), reflect.TypeFor[Response](), meaning}
}

var (
	ownRoutes = []described{
		reads("GET /v1/status", Backend.Status, "The cluster and its groups, without instances."),
		{"GET /v1/groups", nil, reflect.TypeFor[[]fleet.GroupStatus](), "Only the groups."},
		reads("GET /v1/groups/{name}", Backend.SelectInstances, "One group, with its instances."),
		{"GET /v1/nodes", nil, reflect.TypeFor[[]fleet.Node](), "Every machine in discovery."},
		reads("GET /v1/cores", Backend.Cores, "Each core, with its role and plugins."),
		reads("GET /v1/events", Backend.Events, "The kept [events](events.md), in the order that this core learnt of them."),
		reads("GET /v1/schemas", Backend.Schemas, "The template fields of each instance provider."),
		reads("GET /v1/wiring", Backend.Wiring, "A fingerprint of each wiring block."),
		takes("POST /v1/passes", (*Server).pass, fmt.Sprintf("Makes a viewer's token, as `remuda ui` does, for up to %.0f days.", access.MaxPassLife.Hours()/24)),
		{"GET /metrics", nil, nil, "The [metrics](metrics.md)."},
		{"GET /v1/discovery/prometheus", nil, nil, "Targets for [Prometheus](../guide/discovery.md#prometheus)."},
	}
	leadersRoutes = []described{
		takes("POST /v1/plan", (*Server).plan, "Says what an apply would change."),
		takes("POST /v1/apply", (*Server).apply, "Commits groups."),
		{"POST /v1/observe", reflect.TypeFor[observeRequest](), reflect.TypeFor[Observation](), "Has one group, or all, listed and probed afresh."},
		reads("GET /v1/groups/{name}/history", Backend.History, "The group's revisions."),
		reads("GET /v1/groups/{name}/history/{revision}", Backend.RevisionDiff, "What one revision changed."),
		reads("GET /v1/groups/{name}/logs", Backend.Logs, "The end of the logs of `?instance=ID`."),
		reads("GET /v1/audit", Backend.Audit, "The audit trail. It takes `?group=NAME`, `?since=TIME`, and `?limit=N` for the latest N."),
		takes("POST /v1/step-down", (*Server).stepDown, "Has the leader give up the lead."),
		takes("POST /v1/ledger/export", (*Server).export, "The ledger, secrets included."),
		reads("POST /v1/ledger/import", Backend.Import, "Commits the groups of the export that is its body, paused."),
		takes("POST /v1/ledger/rekey", (*Server).rekey, "Encrypts the ledger with the leader's first key."),
		reads("GET /v1/tokens", Backend.Tokens, "The named tokens, without secrets."),
		takes("POST /v1/tokens", (*Server).createToken, "Makes a token."),
		takes("POST /v1/tokens/{token}/revoke", (*Server).revokeToken, "Revokes the token of that name."),
	}
	// verbMeanings has the fields of a fleet.Command that each verb reads, and what it does.
	verbMeanings = map[fleet.Verb][2]string{
		fleet.VerbScale:        {"size", "Sets a scaler's size."},
		fleet.VerbReplace:      {"instance force", "Replaces an instance, and with `force` does not wait until it can be spared."},
		fleet.VerbReboot:       {"instance", "Drains and reboots an instance."},
		fleet.VerbProtect:      {"instance", "Keeps an instance from being removed."},
		fleet.VerbUnprotect:    {"instance", "Ends its protection."},
		fleet.VerbEnterStandby: {"instance", "Takes an instance out of service, and leaves it running."},
		fleet.VerbExitStandby:  {"instance", "Puts it back."},
		fleet.VerbPause:        {"", "Stops all changes to the group."},
		fleet.VerbResume:       {"", "Ends a pause, or tries a halted rollout again."},
		fleet.VerbPromote:      {"", "Ends a rollout's wait."},
		fleet.VerbUndo:         {"revision", "Goes back to a revision, by default the last proven one."},
		fleet.VerbRestart:      {"", "Replaces every instance."},
		fleet.VerbAdopt:        {"instance member", "Takes an existing instance into the group."},
		fleet.VerbAbandon:      {"intent", "Gives up an intent."},
		fleet.VerbPrune:        {"keep", "Drops old revisions, except the last `keep`."},
		fleet.VerbDestroy:      {"", "Destroys the group and its instances."},
		fleet.VerbRelease:      {"", "Forgets the group, and leaves its instances running."},
	}
	shapeNotes = map[string]string{
		"ClusterStatus":  "`problem` says why no core leads, or why the state fails.",
		"GroupStatus":    "`observed_at` gives the answer's age. See the [phases](../guide/concepts.md#phases) and the [codes](../guide/troubleshooting.md#by-cause-code).",
		"Proposal":       "An apply with a plan's `basis` is refused if the ledger has moved since, and one with its `review` is a saved plan. With neither, aliases keep their pinned values.",
		"Spec":           "A group as `remuda plan` evaluates it.",
		"Field":          "A field as `remuda plugin schema --format json` prints it.",
		"Command":        "With `dry_run`, nothing is changed. Send that receipt's `change` with the real command to have it refused if the group has changed since.",
		"Receipt":        "The change is in the ledger, but may not have happened yet.",
		"Observation":    "`since` is on the leader's clock, so ask again if the leader changes.",
		"Token":          "`hash` is never sent.",
		"Rekeyed":        "The keys' public halves.",
		"Problem":        "A plugin's objection to a template's `field`, or to a `setting` that needs an ability which it lacks.",
		"InstanceStatus": "`in_service` means that the group's DNS name gives it.",
	}
	errorMeanings = map[string]string{
		"invalid":         "The request is wrong, has an unknown field, or is over a limit.",
		"unauthorized":    "The token is missing, wrong, expired or revoked.",
		"forbidden":       "The token lacks the role, or is limited to other groups.",
		"not_found":       "There is no such group, instance or intent.",
		"conflict":        "The present state rules it out.",
		"too_large":       "The body is too large.",
		"outcome_unknown": "The change may or may not have been committed. Look before you repeat it.",
		"unavailable":     "Nothing was changed, as when there is no leader. It is safe to try again.",
	}
)

func TestManualHasEveryRoute(t *testing.T) {
	roles := lo.SliceToMap(new(Server).routes(), func(r route) (string, access.Role) { return r.pattern, r.role })
	services, err := os.ReadFile("../cli/services.go")
	require.NoError(t, err)
	for _, protected := range regexp.MustCompile(`"([A-Z]+ /\S*)"`).FindAllStringSubmatch(string(services), -1) {
		roles[protected[1]] = access.Viewer
	}
	roleOf := func(pattern string) string {
		defer delete(roles, pattern)
		require.Contains(t, roles, pattern)
		return string(roles[pattern])
	}
	var found shapes
	table := func(routes []described) string {
		rows := [][]string{{"Route", "Role", "Body", "Answer", "Meaning"}}
		for _, r := range routes {
			rows = append(rows, []string{manual.Code(r.pattern), roleOf(r.pattern), manual.Code(found.name(r.body)), manual.Code(found.name(r.answer)), r.meaning})
		}
		return manual.Table(rows...) + "\n"
	}
	text := table(ownRoutes) + "The leader answers these. A follower forwards them.\n\n" + table(leadersRoutes)

	text += fmt.Sprintf("`POST /v1/groups/{name}/VERB` takes a `%s` and answers with a `%s`:\n\n", found.name(reflect.TypeFor[fleet.Command]()), found.name(reflect.TypeFor[fleet.Receipt]()))
	rows := [][]string{{"Verb", "Role", "Fields", "Meaning"}}
	for _, verb := range slices.Sorted(maps.Keys(verbMeanings)) {
		rows = append(rows, []string{manual.Code(verb), roleOf("POST /v1/groups/{name}/" + string(verb)), manual.Code(strings.Fields(verbMeanings[verb][0])...), verbMeanings[verb][1]})
	}
	// The routes among cores and those of the dashboard may change in any release.
	assert.Empty(t, lo.OmitBy(roles, func(pattern string, _ access.Role) bool {
		return strings.Contains(pattern, " /cores/") || strings.Contains(pattern, " /dashboard/")
	}), "each route needs a description in this file")
	manual.Check(t, manualPage, "routes.go", text+manual.Table(rows...))

	found.name(reflect.TypeFor[failure]())
	manual.Check(t, manualPage, "types", found.table(t))
}

func TestManualHasEveryError(t *testing.T) {
	rows := [][]string{{"Status", "Code", "Meaning"}}
	for _, sort := range sorts {
		require.Contains(t, errorMeanings, sort.code)
		rows = append(rows, []string{strconv.Itoa(sort.status), manual.Code(sort.code), errorMeanings[sort.code]})
	}
	rows = append(rows, []string{"404", "`no_route`", "There is no such path and method."}, []string{"500", "`internal`", "Anything else."})
	manual.Check(t, manualPage, "errors.go", manual.Table(rows...)+"\n"+manual.Table([][]string{
		{"Limit", "At most"},
		{"The body of a plan, an apply or an import", manual.Size(MaxDocumentBytes) + ", within the [limits of a configuration](configuration.md#limits)"},
		{"Any other body", manual.Size(maxCommandBytes)},
		{"A page's `limit`", manual.Number(maxLimit)},
		{"Exports at once; reads of logs at once", manual.Number(maxExports) + "; " + manual.Number(maxLogReads)},
		{"The time for a change", fmt.Sprintf("%.0f minutes. Hanging up does not cancel it.", changeTimeout.Minutes())},
		{"The time that a reader of `follow` may stall", stallTimeout.String() + ". It can resume with `after`."},
	}...))
}

// shapes gathers the objects that the routes take and give, in the order that they are met.
type shapes []reflect.Type

// renamed has the types whose own names would say too little in the manual.
var renamed = map[string]string{
	"passRequest": "PassRequest", "observeRequest": "ObserveRequest", "exportRequest": "ExportRequest",
	"Request": "TokenRequest", "Issued": "IssuedToken", "failure": "Error",
}

// name returns what the manual calls a type.
func (s *shapes) name(of reflect.Type) string {
	switch {
	case of == nil || of == reflect.TypeFor[struct{}]():
		return ""
	case of.Kind() == reflect.Pointer:
		return s.name(of.Elem())
	case of == reflect.TypeFor[json.RawMessage]():
		return "JSON"
	case of == reflect.TypeFor[time.Time]():
		return "time"
	case of == reflect.TypeFor[fleet.Duration]():
		return "duration"
	case of.Kind() == reflect.String || of.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return "string"
	case of.Kind() == reflect.Bool:
		return "bool"
	case of.Kind() == reflect.Slice:
		return "[" + s.name(of.Elem()) + "]"
	case of.Kind() == reflect.Map:
		return "{string: " + s.name(of.Elem()) + "}"
	case of.Kind() != reflect.Struct:
		return "number"
	case !slices.Contains(*s, of):
		*s = append(*s, of)
	}
	return cmp.Or(renamed[of.Name()], of.Name())
}

func (s *shapes) table(t *testing.T) string {
	var rows [][]string
	for len(rows) < len(*s) { // naming a field's type may add one
		shape := (*s)[len(rows)]
		name, fields := s.name(shape), []string{}
		for _, field := range reflect.VisibleFields(shape) {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" && name != "Spec" && name != "Field" {
				fields = append(fields, strings.TrimSuffix(key+": "+s.name(field.Type), ": string"))
			}
		}
		rows = append(rows, []string{name, manual.Code(fields...), shapeNotes[name]})
	}
	assert.Subset(t, lo.Map(rows, func(row []string, _ int) string { return row[0] }), lo.Keys(shapeNotes))
	slices.SortFunc(rows, slices.Compare)
	return manual.Table(slices.Insert(rows, 0, []string{"Shape", "Fields", "Notes"})...)
}
