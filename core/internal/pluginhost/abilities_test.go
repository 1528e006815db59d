package pluginhost

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remuda/remuda/internal/wire/pb"
	mock "github.com/remuda/remuda/plugins/instance-mock"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestAnInstancesLifeOverTheWire(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := start(t, newBench(t).StartInstance, Config{Plugin: Plugin{Type: "mock"}, Settings: json.RawMessage(fmt.Sprintf(`{"dir": %q}`, dir))})
	hand := func(args ...string) {
		require.NoError(t, mock.Hand(append([]string{"--dir", dir}, args...), io.Discard))
	}
	created, err := p.Create(t.Context(), instance.Launch[json.RawMessage]{Token: "a", Count: 1, Template: json.RawMessage(`{"zone": "a"}`)})
	require.NoError(t, err)
	id, ids := created[0].ID, []string{created[0].ID}
	logs := func() string {
		output, err := p.Logs(t.Context(), id)
		require.NoError(t, err)
		return string(output)
	}
	assert.Equal(t, instance.Abilities{PowerOff: true, Suspend: true, Reboot: true, Resolve: true, Reconfigure: true}, p.Declared())
	assert.Equal(t, instance.Abilities{Watch: true, Tag: true, PowerOff: true, Suspend: true, Reboot: true, Logs: true, Resolve: true, Reconfigure: true}, p.Abilities())

	t.Run("each call reaches its method", func(t *testing.T) {
		for _, call := range []func(context.Context, []string) error{p.Reboot, p.Suspend, p.PowerOn, p.PowerOff} {
			require.NoError(t, call(t.Context(), ids))
		}
		assert.Regexp(t, "(?s)rebooting.*suspending.*resuming.*powering off", logs())
		hand("capacity", "a", "0")
		assert.Equal(t, sdk.NoCapacity, sdk.ClassOf(p.PowerOn(t.Context(), ids)))
	})
	t.Run("a long log loses its start", func(t *testing.T) {
		hand("print", id, strings.Repeat("x", instance.MaxLogBytes)+"the end")
		assert.Len(t, logs(), instance.MaxLogBytes)
		assert.True(t, strings.HasSuffix(logs(), "xthe end\n"))
	})
	t.Run("notices are listed and watched", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var watched instance.Notice
		require.ErrorIs(t, p.Watch(ctx, instance.Filter{}, func(changed []instance.Instance) {
			if len(changed) == 0 {
				hand("notice", id, "--kind", "advice")
			} else if watched = changed[0].Notice; watched.Kind != "" {
				cancel()
			}
		}), context.Canceled)
		listed := func() instance.Notice {
			found, err := p.List(t.Context(), instance.Filter{})
			require.NoError(t, err)
			return found[0].Notice
		}
		assert.Equal(t, instance.Notice{Kind: instance.Advice, At: watched.At}, listed())
		for _, kind := range []instance.NoticeKind{instance.Maintenance, instance.Termination} {
			hand("notice", id, "1h", "--kind", string(kind))
			assert.Equal(t, kind, listed().Kind)
			assert.False(t, listed().At.Before(watched.At.Add(time.Hour)))
		}
	})
}

func TestAPluginThatOnlyCreatesAndDestroys(t *testing.T) {
	t.Parallel()
	p := newBench(t).puppet()
	for _, call := range []func(context.Context, []string) error{p.PowerOff, p.Suspend, p.PowerOn, p.Reboot} {
		assert.ErrorIs(t, call(t.Context(), []string{"i-1"}), errors.ErrUnsupported)
	}
	_, err := p.Logs(t.Context(), "i-1")
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	assert.Zero(t, p.Declared())
}

func TestAUseReachesTheTemplate(t *testing.T) {
	t.Parallel()
	p := newBench(t).puppet()
	for _, use := range []instance.Use{{PowerOff: true}, {Suspend: true}, {Member: "a", Reboot: true}} {
		problems, err := p.ValidateTemplate(t.Context(), do("refuse").Template, use)
		require.NoError(t, err)
		assert.Equal(t, []Problem{{Message: fmt.Sprint(use)}}, problems)
	}
}

func TestANoticeThatCannotBeReadIsIgnored(t *testing.T) {
	for _, notice := range []*pb.Notice{{Kind: 99, At: timestamppb.Now()}, {Kind: pb.NoticeKind_NOTICE_KIND_TERMINATION}} {
		chunk := &pb.Instances{Items: []*pb.Instance{{Id: "i-1", State: pb.InstanceState_INSTANCE_STATE_RUNNING, Notice: notice}}}
		decoded, err := new(Instance).decode(nil, chunk)
		require.NoError(t, err)
		assert.Equal(t, []instance.Instance{{ID: "i-1", State: instance.Running}}, decoded)
	}
}
