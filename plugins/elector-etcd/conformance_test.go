package etcd

import (
	"testing"

	"github.com/remuda/remuda/sdk/conformance"
)

func TestConformance(t *testing.T) {
	conformance.Elector(t, New, conformance.Values{"endpoints": []string{start(t).Endpoint}, "ttl": "6s"})
}
