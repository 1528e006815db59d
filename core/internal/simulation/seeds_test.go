package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// fixedSeeds are what a plain go test runs.
var fixedSeeds = slices.Concat([]string{"1-750", "1001-1100", "3001-3100", "1-40:teams+renames+stacks+balancers"}, pinnedSeeds)

// pinnedSeeds reach faults which are otherwise met once in thousands.
var pinnedSeeds = []string{
	"892:plain", "1188:releases+stacks", "1206:releases+upkeep+balancers", "1209:upkeep+stacks", "1400:balancers", "1441:stacks",
	"2159:plain", "2513:plain", "2648:balancers", "4697:releases", "5437:plain", "7632:releases", "8537:plain", "9221:releases",
	"9840:upkeep", "10256:releases+upkeep", "12646:upkeep", "14024:releases", "15925:releases", "16133:upkeep",
	"20051:releases+upkeep", "31626:releases", "35490:plain", "37230:plain", "39021:plain", "39073:plain", "39849:plain",
	"44274:plain", "46565:releases+upkeep", "50042:upkeep", "52098:releases", "55109:releases", "55706:plain", "55887:upkeep",
	"56595:plain", "58717:releases", "63331:releases", "67673:plain", "69700:upkeep", "71441:upkeep", "73640:releases+upkeep",
	"77283:upkeep", "78967:plain", "79768:plain", "81031:releases", "98812:releases",
	"5156:releases+stacks", "5467:balancers", "6500:teams", "14382:releases+teams+stacks",
	"15331:releases+upkeep+teams", "15533:upkeep+balancers+renames", "16535:releases+upkeep+teams",
	"18377:releases+balancers+renames", "18452:releases+teams+renames", "18955:releases+teams+balancers+renames",
	"3306:teams+balancers+stacks+renames", "101730:releases+upkeep+teams", "103879:releases+upkeep+teams+stacks",
}

// feature is a part of Remuda that only some seeds use. Each draws on streams of its own, so it shifts nothing in the rest.
type feature string

const (
	withReleases  feature = "releases"  // waves, gates, checks and drain times
	withUpkeep    feature = "upkeep"    // warm pools, reboots, standby and notices
	withTeams     feature = "teams"     // secrets, keys, receivers, saved plans and pruning
	withBalancers feature = "balancers" // load balancers that change in place, and aliases
	withStacks    feature = "stacks"    // each group depends on the one before
	withRenames   feature = "renames"
)

// shares say how many of the numbers above a bound draw each feature. The first seeds are thus the simplest.
var shares = []struct {
	feature feature
	above   uint64
	chance  float64
}{
	{withReleases, 200, 0.36}, {withUpkeep, 400, 0.35}, {withTeams, 600, 0.35},
	{withBalancers, 600, 0.25}, {withStacks, 1000, 0.1}, {withRenames, 3000, 0.25},
}

// seed is written as 42:upkeep+teams, or 42:plain, which means the same whatever features are added later.
// A bare number draws its features.
type seed struct {
	number   uint64
	features []feature
}

func (s seed) has(f feature) bool { return slices.Contains(s.features, f) }

func (s seed) String() string {
	var names []string
	for _, f := range s.features {
		names = append(names, string(f))
	}
	return fmt.Sprint(s.number, ":", cmp.Or(strings.Join(names, "+"), "plain"))
}

// parseSeeds reads a seed or a range, such as 42 or 1-100:upkeep. A range that ends in a plus, such as
// 1-100:upkeep+, draws further features.
func parseSeeds(t *testing.T, text string) (parsed []seed) {
	numbers, named, fixed := strings.Cut(text, ":")
	from, to, _ := strings.Cut(numbers, "-")
	first, err := strconv.ParseUint(from, 10, 32)
	require.NoError(t, err, "-seeds")
	last, err := strconv.ParseUint(cmp.Or(to, from), 10, 32)
	require.NoError(t, err, "-seeds")
	require.LessOrEqual(t, first, last, "-seeds")

	names, known := strings.Split(named, "+"), []string{"", "plain"}
	for _, share := range shares {
		known = append(known, string(share.feature))
	}
	require.Subset(t, known, names, "-seeds")
	draws := !fixed || strings.HasSuffix(named, "+")
	for number := first; number <= last; number++ {
		s := seed{number: number}
		for _, share := range shares {
			name := string(share.feature)
			if slices.Contains(names, name) || draws && number > share.above && newDice(number, name).chance(share.chance) {
				s.features = append(s.features, share.feature)
			}
		}
		parsed = append(parsed, s)
	}
	return parsed
}
