package process

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk/instance"
)

func TestLogsOutlastACrashAndADestroy(t *testing.T) {
	r := newRig(t)
	i := r.create(scaler("a", 1, "echo out; echo err >&2; exit 2"))
	r.await(i.ID, instance.Stopped)
	r.awaitLog(i.ID, "out\nerr\n")
	r.destroy(i.ID)
	r.awaitLog(i.ID, "out\nerr\n")
	r.awaitLog("../logs/"+i.ID, "")
}

func TestASuccessorRotatesALogThatGrewMeanwhile(t *testing.T) {
	r := newRig(t)
	const lines = 400_000
	await := func(file string) string { return "until test -e " + file + "; do sleep 0.01; done; " }
	i := r.create(scaler("a", 1, await("flood")+"awk 'BEGIN { while (n < 400000) print ++n }'; echo >flooded; "+await("more")+"echo 400001; exec sleep 600"))
	require.NoError(t, r.Close())
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, "flood"), nil, 0o600))
	r.read("flooded")

	r = openRig(t, r.dir)
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, "more"), nil, 0o600))
	require.Equal(t, "400001", r.read("logs/"+i.ID+".log"))
	rotated, err := os.Stat(filepath.Join(r.dir, "logs", i.ID+".log.1"))
	require.NoError(t, err)
	require.EqualValues(t, 1<<20, rotated.Size())

	output, err := r.Logs(t.Context(), i.ID)
	require.NoError(t, err)
	numbers := strings.Fields(string(output))
	require.Len(t, numbers, instance.MaxLogBytes/len("400000\n"))
	for n, number := range numbers {
		require.Equal(t, strconv.Itoa(lines+2-len(numbers)+n), number, "whole lines, with none lost where the files meet")
	}
}

func TestTheLogLimitIsChecked(t *testing.T) {
	for _, limit := range []int{-1, maxLogLimitMB + 1} {
		require.ErrorContains(t, Settings{Dir: "d", LogLimitMB: limit}.Validate(), "log_limit_mb: ")
	}
}
