package pluginhost

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remuda/remuda/internal/wire"
	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/schema"
)

// link is the connection to one run of a plugin. Once its life ends it is never used again.
type link struct {
	name  string
	times *timing
	// Ending life kills the process. Its cause says what became of the plugin.
	life context.Context
	end  context.CancelCauseFunc

	conn     *grpc.ClientConn
	child    *child           // nil when attached
	client   *goplugin.Client // nil when attached
	watchers sync.WaitGroup

	kind    Kind
	version string
	schema  schema.Plugin
	// declared holds those of its abilities that a file can ask for.
	declared instance.Abilities
}

func newLink(name string, times *timing) *link {
	l := &link{name: name, times: times}
	l.life, l.end = context.WithCancelCause(context.Background())
	return l
}

func (l *link) describe(ctx context.Context, want Kind) error {
	description, err := pb.NewPluginServiceClient(l.conn).Describe(ctx, &pb.DescribeRequest{})
	if err != nil {
		return fmt.Errorf("did not describe itself (%s): check that it is a Remuda plugin", status.Convert(err).Message())
	}
	l.kind, l.version = Kind(description.GetKind()), description.GetVersion()
	l.declared = instance.Abilities{
		PowerOff: description.GetCanPowerOff(), Suspend: description.GetCanSuspend(), Reboot: description.GetCanReboot(),
		Resolve: description.GetCanResolve(), Reconfigure: description.GetCanReconfigure(),
	}
	switch {
	case l.kind != KindInstance && l.kind != KindElector && l.kind != KindState:
		return fmt.Errorf("is of the unknown kind %q: upgrade Remuda, or make it say instance, elector or state", l.kind)
	case want != "" && l.kind != want:
		return fmt.Errorf("is of the kind %s, not %s: name it remuda-%[1]s-TYPE and use it in a block of that kind, or choose another plugin", l.kind, want)
	}
	if l.schema.Settings, err = wire.DecodeFields(description.GetSettings()); err == nil {
		l.schema.Template, err = wire.DecodeFields(description.GetTemplate())
	}
	if err != nil {
		return fmt.Errorf("has a schema that this Remuda cannot read (%w): upgrade Remuda, or tell the plugin's author", err)
	}
	return nil
}

// keepWatch ends the link when the plugin stops answering. It counts pings and not time, so that a
// core which was itself frozen blames nobody. Silence from a process that the system reports as
// stopped is enough; one that may only be starved of CPU gets far longer.
func (l *link) keepWatch() {
	defer l.conn.Close() // fails the calls in flight
	ticker := time.NewTicker(l.times.ping)
	defer ticker.Stop()
	for missed := 0; ; {
		select {
		case <-l.life.Done():
			return
		case <-ticker.C:
		}
		ctx, cancel := context.WithTimeout(l.life, l.times.ping)
		_, err := pb.NewPluginServiceClient(l.conn).Ping(ctx, &pb.PingRequest{})
		cancel()
		switch code := status.Code(err); {
		case code == codes.Unavailable:
			l.lose()
		case code != codes.DeadlineExceeded || l.child == nil: // a debugger may pause for as long as it likes
			missed = 0
		case isStopped(l.child.pid()):
			l.end(errors.New("it was frozen, and has been killed"))
		default:
			if missed++; missed >= l.times.patience {
				l.end(fmt.Errorf("it missed %d pings, and has been killed", missed))
			}
		}
	}
}

// lose ends a link whose connection broke, after a moment in which an exit can give a better reason.
func (l *link) lose() {
	select {
	case <-l.life.Done():
	case <-time.After(l.times.ping):
		l.end(errors.New("its connection broke"))
	}
}

// close asks a plugin that still runs to exit, kills it if it doesn't, and waits until it is gone.
func (l *link) close() {
	if l.conn != nil {
		_ = l.conn.Close()
	}
	if l.child != nil && l.life.Err() == nil && !isStopped(l.child.pid()) {
		_ = l.child.lifeline.Close()
		select {
		case <-l.child.exited:
		case <-time.After(l.times.stop):
		}
	}
	l.end(errors.New("it was stopped"))
	if l.client != nil {
		_ = l.child.Wait(context.Background())
		l.client.Kill() // has no deadline, so it comes last, just to free go-plugin's goroutines
	}
	l.watchers.Wait()
}
