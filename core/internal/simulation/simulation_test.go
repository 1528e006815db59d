package simulation

import (
	"cmp"
	"flag"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	seeds       = flag.String("seeds", fixedSeeds, "the seeds to simulate, such as 42 or 1-10000 or 1-10,42")
	showHistory = flag.Bool("history", false, "log the history of seeds that pass too")
)

const (
	// fixedSeeds ends with those that reach faults which are otherwise met once in thousands.
	fixedSeeds = "1-150,1654,3617,7339,8577"
	// storm is how long commands and faults go on.
	storm = 100 * time.Second
)

func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(1) // goroutines then take turns in much the same order each time
	debug.SetGCPercent(800)
	os.Exit(m.Run())
}

func TestGuarantees(t *testing.T) {
	for _, seed := range chosenSeeds(t) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, seed) // the source of intent IDs
			synctest.Test(t, func(t *testing.T) {
				w := simulate(seed)
				if w.violation != "" || *showHistory {
					t.Logf("history:\n%s", strings.Join(w.history, "\n"))
				}
				if w.violation != "" {
					t.Errorf("seed %d: %s", seed, w.violation)
				}
			})
		})
	}
}

func chosenSeeds(t *testing.T) (chosen []uint64) {
	for part := range strings.SplitSeq(*seeds, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, err := strconv.ParseUint(from, 10, 32)
		require.NoError(t, err, "-seeds")
		last, err := strconv.ParseUint(cmp.Or(to, from), 10, 32)
		require.NoError(t, err, "-seeds")
		require.LessOrEqual(t, first, last, "-seeds")
		for seed := first; seed <= last; seed++ {
			chosen = append(chosen, seed)
		}
	}
	return chosen
}

func simulate(seed uint64) *world {
	w := newWorld(seed)
	defer w.end()
	d := newDice(seed, "storm")
	pace, faults := d.between(3*time.Second, 12*time.Second), pickFaults(d)
	for w.pass(d.upTo(pace)) && w.now() < storm {
		if d.chance(0.4) {
			w.user.act()
		} else {
			w.locked(func() { pick(d, faults...)(w, d) })
		}
	}
	w.settle()
	return w
}
