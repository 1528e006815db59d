// Package wire holds what both ends of the plugin protocol must agree on, beyond the messages that
// package pb generates from sdk/proto.
package wire

import (
	"context"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

// Version is the protocol's version. It changes only when old plugins can no longer be served.
const Version = 1

// AttachEnv names the variable that tells a core to use plugins that are already running.
const AttachEnv = "REMUDA_ATTACH"

// Handshake tells a plugin that a core started it, and not a person.
var Handshake = plugin.HandshakeConfig{MagicCookieKey: "REMUDA_PLUGIN", MagicCookieValue: "1"}

// Plugins is the set that go-plugin negotiates. It is the same for every kind, so that a core can ask
// any plugin what it is. The core's side passes a nil register.
func Plugins(register func(*grpc.Server)) map[int]plugin.PluginSet {
	return map[int]plugin.PluginSet{Version: {"provider": grpcPlugin{register: register}}}
}

type grpcPlugin struct {
	plugin.NetRPCUnsupportedPlugin
	register func(*grpc.Server)
}

func (p grpcPlugin) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	p.register(server)
	return nil
}

func (grpcPlugin) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}
