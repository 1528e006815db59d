package pluginhost

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/remuda/remuda/internal/wire"
)

// source is where runs of a plugin come from: its program, or the socket of one under a debugger.
type source struct {
	socket string
	open   func(context.Context) (*link, error)
}

// sourceOf finds the program once, so that a restart never runs some other copy.
func (h Host) sourceOf(plugin Plugin, name string, log hclog.Logger) (source, error) {
	socket, err := debugSocket(plugin, name)
	if err != nil {
		return source{}, err
	}
	if socket != "" {
		return source{socket, func(ctx context.Context) (*link, error) { return h.attach(ctx, plugin.Kind, socket) }}, nil
	}
	plugin.Path, err = h.Find(plugin)
	return source{open: func(ctx context.Context) (*link, error) { return h.launch(ctx, plugin, log) }}, err
}

// debugSocket reads entries such as "instance.mock=/a.sock,instance.mock.lab=/b.sock". One that names
// the block wins over one that names its type.
func debugSocket(plugin Plugin, name string) (socket string, err error) {
	for entry := range strings.FieldsFuncSeq(os.Getenv(wire.AttachEnv), func(r rune) bool { return r == ',' }) {
		key, path, _ := strings.Cut(strings.TrimSpace(entry), "=")
		kind, labels, _ := strings.Cut(key, ".")
		switch {
		case labels == "" || path == "":
			return "", fmt.Errorf("%s holds %q: write KIND.TYPE=SOCKET, as the plugin's --debug prints it, or unset it", wire.AttachEnv, entry)
		case Kind(kind) != plugin.Kind:
		case labels == name && name != plugin.Type:
			return path, nil
		case labels == plugin.Type, name == "" && strings.HasPrefix(labels, plugin.Type+"."):
			socket = path
		}
	}
	return socket, nil
}

// claimed maps each debug socket to the block that uses it. A plugin holds one provider, so a second
// block would take it over, and the first would act in the wrong scope.
var claimed sync.Map

func (s source) claim(block string) (release func(), err error) {
	if s.socket == "" {
		return func() {}, nil
	}
	if holder, taken := claimed.LoadOrStore(s.socket, block); taken {
		return nil, fmt.Errorf("%s and %s cannot share the plugin at %s: in %s, name one block, as in %[2]s=%[3]s", holder, block, s.socket, wire.AttachEnv)
	}
	return func() { claimed.Delete(s.socket) }, nil
}

func (h Host) attach(ctx context.Context, kind Kind, socket string) (*link, error) {
	l := newLink("the plugin at "+socket, h.times())
	ctx, cancel := context.WithTimeout(ctx, l.times.launch)
	defer cancel()

	// gRPC would quietly reconnect to a later run, which has not been configured.
	var dialled atomic.Bool
	dialOnce := func(ctx context.Context, _ string) (net.Conn, error) {
		if dialled.Swap(true) {
			return nil, errors.New("the plugin has ended")
		}
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	var err error
	l.conn, err = grpc.NewClient("passthrough:///plugin", grpc.WithContextDialer(dialOnce), grpc.WithIdleTimeout(0),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err == nil {
		err = l.describe(ctx, kind)
	}
	if err != nil {
		l.close()
		return nil, fmt.Errorf("%s %w; start it with --debug, or unset %s", l.name, err, wire.AttachEnv)
	}
	l.watchers.Go(l.keepWatch)
	return l, nil
}
