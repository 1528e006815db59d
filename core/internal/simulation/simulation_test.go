package simulation

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

var (
	seeds       = flag.String("seeds", strings.Join(fixedSeeds, ","), "the seeds to simulate, such as 42 or 1-10000 or 1-10,42:upkeep+teams")
	shard       = flag.String("shard", "0/1", "the share of the seeds to take, such as 0/2 or 1/2")
	showHistory = flag.Bool("history", false, "give the history of seeds that pass too")
	historyDir  = flag.String("histories", "", "a folder to write histories to, in place of the log")
)

func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(1) // goroutines then take turns in much the same order each time
	debug.SetGCPercent(400)
	os.Exit(m.Run())
}

func TestGuarantees(t *testing.T) {
	for _, seed := range chosenSeeds(t) {
		t.Run(seed.String(), func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, seed.number) // the source of intent IDs
			synctest.Test(t, func(t *testing.T) {
				w := simulate(seed)
				if w.violation != nil || *showHistory {
					report(t, seed, w)
				}
			})
		})
	}
}

func simulate(s seed) *world {
	w := newWorld(s)
	w.running.Go(w.watchStatus)
	w.running.Go(w.injectFaults)
	for _, g := range w.groups {
		w.running.Go(g.upsetService)
		w.running.Go(g.giveNotices)
	}
	w.user.work()
	w.user.settle()
	w.user.review()
	w.end()
	w.judge()
	return w
}

func report(t *testing.T, s seed, w *world) {
	if *historyDir == "" {
		t.Logf("history:\n%s", w.tell())
	} else {
		require.NoError(t, os.MkdirAll(*historyDir, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(*historyDir, strings.Replace(s.String(), ":", "-", 1)+".log"), []byte(w.tell()), 0o644))
	}
	if w.violation != nil {
		// This is printed at once, so that a long run shows its failures as they come.
		fmt.Printf("seed %s: %s\n", s, w.violation.text())
		t.Fail()
	}
}

func chosenSeeds(t *testing.T) (chosen []seed) {
	var index, shards uint64
	_, err := fmt.Sscanf(*shard, "%d/%d", &index, &shards)
	require.NoError(t, err, "-shard")
	require.Less(t, index, shards, "-shard")
	for part := range strings.SplitSeq(*seeds, ",") {
		for _, s := range parseSeeds(t, part) {
			if s.number%shards == index {
				chosen = append(chosen, s)
			}
		}
	}
	return chosen
}
