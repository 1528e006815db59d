package etcd

import (
	"testing"

	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/sdk/conformance"
)

func TestConformance(t *testing.T) {
	conformance.Elector(t, New, conformance.Values{"endpoints": []string{start(t).Endpoint}, "ttl": "6s"})
}

// Debian 12 has etcd 3.4, the oldest that the manual promises.
func TestConformanceOnDebiansEtcd(t *testing.T) {
	t.Parallel()
	server := etcdtest.StartCluster(t, 1, etcdtest.Options{Program: etcdtest.Debian})[0]
	conformance.Elector(t, New, conformance.Values{"endpoints": []string{server.Endpoint}, "ttl": "6s"})
}
