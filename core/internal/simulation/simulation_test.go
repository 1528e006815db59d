package simulation

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

var (
	seeds       = flag.String("seeds", fixedSeeds, "the seeds to simulate, such as 42 or 1-10000 or 1-10,42")
	shard       = flag.String("shard", "0/1", "the share of the seeds to take, such as 0/2 or 1/2")
	with        = flag.String("with", "", "take only the seeds that have all these features, such as releases,upkeep")
	showHistory = flag.Bool("history", false, "give the history of seeds that pass too")
	historyDir  = flag.String("histories", "", "a folder to write histories to, in place of the log")
)

// fixedSeeds ends with those that reach faults which are otherwise met once in thousands.
const fixedSeeds = "1-750,892,1001-1100,1188,1206,1209,1400,1441,2159,2513,2648,3001-3100,4697,5437,7632,8537,9221,9840,10256,12646,14024,15925,16133,20051,31626,35490,37230,39021,39073,39849,44274," +
	"46565,50042,52098,55109,55706,55887,56595,58717,63331,67673,69700,71441,73640,77283,78967,79768,81031,98812"

func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(1) // goroutines then take turns in much the same order each time
	debug.SetGCPercent(400)
	os.Exit(m.Run())
}

func TestGuarantees(t *testing.T) {
	for _, seed := range chosenSeeds(t) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, seed) // the source of intent IDs
			synctest.Test(t, func(t *testing.T) {
				w := simulate(seed)
				if w.violation != nil || *showHistory {
					report(t, w)
				}
			})
		})
	}
}

func simulate(seed uint64) *world {
	w := newWorld(seed)
	w.running.Go(w.watchStatus)
	w.running.Go(w.injectFaults)
	for _, g := range w.groups {
		w.running.Go(g.upsetService)
		w.running.Go(g.giveNotices)
	}
	w.user.work()
	w.user.settle()
	w.end()
	w.judge()
	return w
}

func report(t *testing.T, w *world) {
	if *historyDir == "" {
		t.Logf("history:\n%s", w.tell())
	} else {
		require.NoError(t, os.MkdirAll(*historyDir, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(*historyDir, fmt.Sprint(w.seed, ".log")), []byte(w.tell()), 0o644))
	}
	if w.violation != nil {
		// This is printed at once, so that a long run shows its failures as they come.
		fmt.Printf("seed %d: %s\n", w.seed, w.violation.text())
		t.Fail()
	}
}

func chosenSeeds(t *testing.T) (chosen []uint64) {
	var index, shards uint64
	_, err := fmt.Sscanf(*shard, "%d/%d", &index, &shards)
	require.NoError(t, err, "-shard")
	require.Less(t, index, shards, "-shard")
	for part := range strings.SplitSeq(*seeds, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, err := strconv.ParseUint(from, 10, 32)
		require.NoError(t, err, "-seeds")
		last, err := strconv.ParseUint(cmp.Or(to, from), 10, 32)
		require.NoError(t, err, "-seeds")
		require.LessOrEqual(t, first, last, "-seeds")
		for seed := first; seed <= last; seed++ {
			if seed%shards == index && hasChosenFeatures(t, seed) {
				chosen = append(chosen, seed)
			}
		}
	}
	return chosen
}

// features says which seeds have each of the features that -with can name.
var features = map[string]func(seed uint64) bool{
	"releases":  hasReleases, // waves, gates, checks or drain times
	"upkeep":    hasUpkeep,   // warm pools, reboots, standby or notices
	"renames":   hasRenames,
	"balancers": hasBalancers, // load balancers or aliases
	"stacks":    hasStack,
	"teams":     hasTeam, // secrets, keys, receivers, saved plans or pruning
}

func hasChosenFeatures(t *testing.T, seed uint64) bool {
	for name := range strings.FieldsFuncSeq(*with, func(r rune) bool { return r == ',' }) {
		require.Contains(t, features, name, "-with")
		if !features[name](seed) {
			return false
		}
	}
	return true
}
