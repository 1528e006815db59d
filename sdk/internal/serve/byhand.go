package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/internal/wire"
)

const about = `%[1]s is a Remuda %[2]s plugin (version %[3]s, protocol %[4]d).
A core starts it when the configuration has a block %[2]s %[5]q. Put it beside
the remuda binary or on PATH, or name its folder with --plugin-dir.

  remuda plugin list        shows the plugins that a core can find
  remuda plugin schema      shows what can be set
  %[1]s --debug [SOCKET]
                            waits, under a debugger if you like, for a core to attach`

// serveByHand answers a person who runs the binary.
func (s *service[Settings, Provider]) serveByHand(args []string) error {
	binary := filepath.Base(os.Args[0])
	pluginType, wellNamed := strings.CutPrefix(binary, "remuda-"+s.kind.Name+"-")
	if !wellNamed {
		pluginType = "TYPE" // a debugger names its builds as it likes
	}
	help := fmt.Sprintf(about, binary, s.kind.Name, s.description.GetVersion(), wire.Version, pluginType)

	switch command := strings.Join(args, " "); {
	case command == "--help", command == "-h":
		fmt.Println(help)
	case command == "--version":
		fmt.Println(s.description.GetVersion())
	case command == "--debug":
		dir, err := wire.MakeSocketDir()
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		return s.serveDebug(pluginType, filepath.Join(dir, "debug.sock"))
	case len(args) == 2 && args[0] == "--debug":
		return s.serveDebug(pluginType, args[1])
	default:
		return errors.New(help)
	}
	return nil
}

// serveDebug outlives the cores that attach to it, and logs to its own terminal.
func (s *service[Settings, Provider]) serveDebug(pluginType, socket string) error {
	s.log = hclog.New(&hclog.LoggerOptions{Output: os.Stderr, Level: hclog.Trace})
	socket, err := filepath.Abs(socket)
	if err != nil {
		return err
	}
	listener, err := listenPrivately(socket)
	if err != nil {
		return fmt.Errorf("%w: name a short path that is not in use, or none", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	server := s.newServer(nil)
	s.register(server)
	context.AfterFunc(ctx, server.Stop)

	setting := fmt.Sprintf("%s.%s=%s", s.kind.Name, pluginType, socket)
	fmt.Printf("Waiting for a core. Run remuda with this in its environment:\n\n  %s='%s'\n\n",
		wire.AttachEnv, strings.ReplaceAll(setting, "'", `'\''`))
	return errors.Join(server.Serve(listener), s.shutDown())
}

// listenPrivately takes over the socket of an earlier run, which a debugger will have killed.
func listenPrivately(socket string) (net.Listener, error) {
	if info, err := os.Lstat(socket); err == nil && info.Mode().Type() == os.ModeSocket {
		if conn, err := net.Dial("unix", socket); err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(socket)
		}
	}
	defer syscall.Umask(syscall.Umask(0o077))
	return net.Listen("unix", socket)
}
