package hetzner

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk/instance"
)

// warmingSuffix ends the name of a server that is warming. A guest can read its name, but not its labels.
const warmingSuffix = "-warming"

var (
	// The largest ID is below 2^53.
	idPattern    = regexp.MustCompile(`^[1-9][0-9]{0,15}$`)
	unfitForName = regexp.MustCompile(`[^a-z0-9]+`)
)

func formatID(id int64) string { return strconv.FormatInt(id, 10) }

func parseID(text string) (int64, bool) {
	id, err := strconv.ParseInt(text, 10, 64)
	return id, err == nil && id < 1<<53 && idPattern.MatchString(text)
}

// parseIDs leaves out what no server could have.
func parseIDs(texts []string) []int64 {
	return lo.FilterMap(lo.Uniq(texts), func(text string, _ int) (int64, bool) { return parseID(text) })
}

// serverName depends on the launch alone, so that a repeat can tell which of its servers exist.
func serverName(launch instance.Launch[Template], index int) string {
	const maxStem = 40 // leaves room for the rest in 63 characters
	stem := strings.ToLower(launch.Tags[instance.TagGroup] + "-" + launch.Tags[instance.TagMember])
	stem = cmp.Or(strings.Trim(unfitForName.ReplaceAllString(stem, "-"), "-"), "server")
	return fmt.Sprintf("%s-%s-%d", strings.TrimRight(stem[:min(len(stem), maxStem)], "-"), launch.Token[:12], index)
}
