package pluginhost

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	"github.com/remuda/remuda/internal/wire"
)

// launch runs the program at plugin.Path, and connects to it. Only the launch is bound by ctx.
func (h Host) launch(ctx context.Context, plugin Plugin, log hclog.Logger) (*link, error) {
	l := newLink("the plugin "+plugin.Path, h.times())
	out := &output{log: log}
	l.child = newChild(l.life, plugin, out)

	ctx, cancel := context.WithTimeoutCause(ctx, l.times.launch,
		fmt.Errorf("it did not answer within %s: check that it is a Remuda plugin, and that its main calls Serve at once", l.times.launch))
	defer cancel()
	// Some steps of go-plugin's start have no deadline, but all end with the process.
	launched := context.AfterFunc(ctx, func() { l.end(context.Cause(ctx)) })

	err := checkDigest(plugin.Path, plugin.SHA256)
	if err == nil {
		err = l.connect(plugin.Kind)
	}
	if !launched() {
		err = fmt.Errorf("did not start: %w", context.Cause(ctx))
	}
	if err != nil {
		l.end(err)
		l.close()
		return nil, fmt.Errorf("%s %w%s", l.name, err, out.lastWords())
	}
	l.watchers.Go(func() {
		<-l.child.exited
		l.end(fmt.Errorf("it exited (%s)", l.child.cmd.ProcessState))
	})
	l.watchers.Go(l.keepWatch)
	return l, nil
}

func (l *link) connect(kind Kind) error {
	dir, err := wire.MakeSocketDir()
	if err != nil {
		return fmt.Errorf("cannot start: %w", err)
	}
	// A connection outlives its socket's name. With the name gone, nobody else can connect, and a
	// killed core leaves no litter.
	defer os.RemoveAll(dir)

	l.client = goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig:  wire.Handshake,
		VersionedPlugins: wire.Plugins(nil),
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		SkipHostEnv:      true,
		UnixSocketConfig: &goplugin.UnixSocketConfig{TempDir: dir},
		RunnerFunc: func(_ hclog.Logger, wanted *exec.Cmd, _ string) (runner.Runner, error) {
			l.child.cmd.Env = append(l.child.cmd.Env, wanted.Env...)
			return l.child, nil
		},
		GRPCDialOptions: []grpc.DialOption{grpc.WithIdleTimeout(0)},
		SyncStdout:      &lineWriter{emit: l.child.out.stdout},
		SyncStderr:      &lineWriter{emit: l.child.out.stderr},
		Logger:          hclog.NewNullLogger(),
	})
	if _, err := l.client.Start(); err != nil {
		return err
	}
	protocol, err := l.client.Client()
	if err != nil {
		return fmt.Errorf("gave a handshake but took no connection (%w): make it listen before it prints", err)
	}
	l.conn = protocol.(*goplugin.GRPCClient).Conn
	return l.describe(l.life, kind)
}
