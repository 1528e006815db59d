package mock

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func sample(t *testing.T) []byte {
	text, err := os.ReadFile("testdata/journal-v1.jsonl")
	require.NoError(t, err)
	return text
}

func holding(t *testing.T, journal []byte) Settings {
	settings := plain(t)
	require.NoError(t, os.WriteFile(filepath.Join(settings.Dir, journalName), journal, 0o600))
	return settings
}

func TestFormat1IsRead(t *testing.T) {
	p := open(t, holding(t, sample(t)))
	require.Equal(t, []instance.Instance{{
		ID: "m-0a1b2c3d-000001", Name: "web-1", Address: "127.64.0.1", CPUs: 2, MemoryMB: 512,
		State: instance.Running, Impaired: true, Detail: "failing the cloud's status check",
		Tags: map[string]string{"remuda-group": "web", "team": "x"}, LaunchedAt: time.Date(2020, 1, 1, 0, 0, 1, 0, time.UTC),
	}}, list(t, p, instance.Filter{}))
	require.Equal(t, "m-0a1b2c3d-000001  web-1  running,impaired  127.64.0.1  a  remuda-group=web team=x", byHand(t, p, "list"))
	require.Contains(t, byHand(t, p, "list", "--json"), `[{"id":"m-0a1b2c3d-000001","name":"web-1","state":"running"`)
	started, _ := p.Create(t.Context(), launchOf("t2", 5, Template{Zone: "a"}))
	require.Equal(t, []string{"m-0a1b2c3d-000004"}, idsOf(started))
}

func TestAnUnreadableJournalIsRefused(t *testing.T) {
	for want, journal := range map[string][]byte{
		"upgrade the plugin": bytes.Replace(sample(t), []byte(`"version":1`), []byte(`"version":2`), 1),
		`"melt"; upgrade`:    append(sample(t), `{"op":"melt","id":"m-0a1b2c3d-000001"}`+"\n"...),
		"line 15":            append(sample(t), "garbage\n"...),
	} {
		_, err := New(t.Context(), sdk.Env{}, holding(t, journal))
		require.ErrorContains(t, err, want)
	}
}

func TestAWriterMayDieAtAnyByte(t *testing.T) {
	whole := sample(t)
	for cut := 0; cut < len(whole); cut += 37 {
		settings := holding(t, whole[:cut])
		p := open(t, settings)
		create(t, p, "new", 1, Template{})
		finished := whole[:bytes.LastIndexByte(whole[:cut], '\n')+1]
		require.Len(t, journalOf(t, settings.Dir, opCreate), bytes.Count(finished, []byte(`"op":"create"`))+1)
		require.Equal(t, list(t, p, instance.Filter{}), list(t, open(t, settings), instance.Filter{}))
	}
}

func TestAFrozenHolderOfTheLockDoesNotOutlastAContext(t *testing.T) {
	settings := plain(t)
	frozen, p := open(t, settings), open(t, settings)
	require.NoError(t, frozen.cloud.journal.lock(t.Context()))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := p.List(ctx, instance.Filter{})
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestProcessesShareACloud(t *testing.T) {
	binary := testbin.Build(t, "plugins/instance-mock/cmd/remuda-instance-mock")
	settings := plain(t)
	var writers errgroup.Group
	for range 4 {
		p := open(t, settings)
		writers.Go(func() error {
			for i := range 5 {
				if err := exec.Command(binary, "--dir", settings.Dir, "add").Run(); err != nil {
					return err
				}
				if _, err := p.Create(t.Context(), launchOf(strconv.Itoa(i), 10, Template{})); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, writers.Wait())
	addresses := map[string]bool{}
	for _, i := range list(t, open(t, settings), instance.Filter{}) {
		addresses[i.Address] = true
	}
	require.Len(t, addresses, 4*5+5*10)
	require.Len(t, journalOf(t, settings.Dir, opCreate), 4*5+5*10)
}

func TestTheHandRefusesMistakesAndWritesNothing(t *testing.T) {
	dir := holding(t, sample(t)).Dir
	for args, want := range map[string]string{
		"kill m-9":                    `no instance "m-9"`,
		"impair m-0a1b2c3d-000003":    "already gone",
		"kill":                        "accepts 1 arg",
		"add --tag oops":              "key=value",
		"add --address 127.64.0.1":    "in use",
		"capacity a many":             "neither",
		"notice m-1":                  "needs a duration",
		"notice m-1 soon":             "not a duration",
		"notice m-1 1s --kind doom":   "none of",
		"notice m-1 1s --kind advice": "no date",
		"hide m-0a1b2c3d-000003":      "already gone",
		"explode":                     "unknown command",
		"list --dir=":                 "needs --dir",
		"list --dir testdata/other":   "no mock cloud",
	} {
		require.ErrorContains(t, Hand(append([]string{"--dir", dir}, strings.Fields(args)...), io.Discard), want)
	}
	after, err := os.ReadFile(filepath.Join(dir, journalName))
	require.NoError(t, err)
	require.Equal(t, sample(t), after)
}
