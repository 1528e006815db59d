//go:build chaos && linux

package chaos_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

// etcd is a store of three members.
type etcd struct {
	*site
	members []*member
}

// member is one of etcd's.
type member struct {
	*harness.Process
	host host
}

func (m *member) endpoint() string { return m.host.address + ":2379" }
func (m *member) peerURL() string  { return "http://" + m.host.address + ":2380" }

func startEtcd(site *site) store {
	s := &etcd{site: site}
	for i := range 3 {
		s.members = append(s.members, &member{host: s.addStoreHost(fmt.Sprintf("etcd-%d", i))})
	}
	for _, m := range s.members {
		s.startMember(m)
	}
	return s
}

func (s *etcd) startMember(m *member) {
	var peers []string
	for _, peer := range s.members {
		peers = append(peers, peer.host.name+"="+peer.peerURL())
	}
	command := harness.Command{Program: testbin.Etcd(s.t), Args: []string{
		"--name", m.host.name, "--data-dir", m.host.name, "--log-level", "error", "--initial-cluster", strings.Join(peers, ","),
		"--listen-client-urls", "http://" + m.endpoint(), "--advertise-client-urls", "http://" + m.endpoint(),
		"--listen-peer-urls", m.peerURL(), "--initial-advertise-peer-urls", m.peerURL(),
	}}
	s.network.on(m.host, func() { m.Process = s.lab.Spawn(command) })
}

func (s *etcd) endpoints() (endpoints []string) {
	for _, m := range s.members {
		endpoints = append(endpoints, m.endpoint())
	}
	return endpoints
}

func (s *etcd) setting() string { return `endpoints = ["` + strings.Join(s.endpoints(), `", "`) + `"]` }

func (s *etcd) fail(dice *rand.Rand) (mend func()) {
	if dice.IntN(3) == 0 {
		m := pick(dice, s.members)
		s.note("freeze %s", m.host.name)
		m.Freeze()
		return m.Thaw
	}
	chosen := dice.Perm(len(s.members))[:pick(dice, []int{1, 1, 2, 3})]
	for _, i := range chosen {
		s.note("kill %s", s.members[i].host.name)
		s.members[i].Kill()
	}
	return func() {
		for _, i := range chosen {
			s.startMember(s.members[i])
		}
	}
}

func (s *etcd) ledgerSize() (keys, bytes int) {
	client, err := clientv3.New(clientv3.Config{Endpoints: s.endpoints(), Logger: zap.NewNop()})
	require.NoError(s.t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(s.t.Context(), harness.Patience)
	defer cancel()
	reply, err := client.Get(ctx, "/remuda/", clientv3.WithPrefix())
	require.NoError(s.t, err)
	require.NotEmpty(s.t, reply.Kvs)
	for _, kv := range reply.Kvs {
		if !growingKeys.Match(kv.Key) {
			keys, bytes = keys+1, bytes+len(kv.Key)+len(kv.Value)
		}
	}
	return keys, bytes
}
