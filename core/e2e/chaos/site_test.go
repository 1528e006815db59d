//go:build chaos && linux

package chaos_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

const lease = 4 * time.Second

const wiring = `
variable "address" {}

cluster "chaos" {}

instance "mock" "lab" {
  dir             = "cloud"
  poll_interval   = "1s"
  latency         = "100ms"
  boot_time       = "300ms"
  stop_time       = "300ms"
  list_lag        = "300ms"
  max_batch       = 4
  fail_rate       = 0.03
  lost_reply_rate = 0.05
  seed            = %d
}

elector "%s" {
  %s
  ttl = "%s"
}

state "gossip" {
  bind = "${var.address}:7946"
  join = ["%s"]
  keys = ["Y2hhb3MgaXMgbm8gc2VjcmV0IGF0IGFsbCwgdHJ1bHk="]
}
`

// site is three cores and the servers of their store, each on a host of its own.
type site struct {
	t       *testing.T
	lab     *harness.Lab
	cloud   harness.Cloud
	network *network
	cores   []*core

	elector    string
	store      store
	storeHosts []host
}

type core struct {
	*harness.Core
	host host
}

// build makes the binaries, which cannot fetch their modules from inside the sandbox.
func build(t *testing.T) {
	harness.New(t)
	testbin.Etcd(t)
	testbin.Build(t, "plugins/elector-etcd/cmd/remuda-elector-etcd")
	testbin.Build(t, "plugins/elector-postgres/cmd/remuda-elector-postgres")
	testbin.Build(t, "plugins/state-gossip/cmd/remuda-state-gossip")
}

func startSite(t *testing.T, elector string, seed uint64) *site {
	lab := harness.New(t)
	lab.Env = []string{"REMUDA_TOKEN=" + rand.Text()}
	s := &site{t: t, lab: lab, cloud: lab.Cloud("cloud"), network: newNetwork(t), elector: elector}
	t.Cleanup(s.keepEvidence)
	s.store = stores[elector](s)
	var seeds []string
	for i := range 3 {
		name := fmt.Sprintf("core-%d", i)
		c := &core{Core: lab.Core(name), host: s.network.add(name)}
		s.cores, seeds = append(s.cores, c), append(seeds, c.host.address)
	}
	lab.Write("wiring.hcl", fmt.Sprintf(wiring, seed, elector, s.store.setting(), lease, strings.Join(seeds, `", "`)))
	cert, key := s.certify()
	for _, c := range s.cores {
		c.Args = []string{"--listen", c.host.address + ":7460", "--var", "address=" + c.host.address, "--tls-cert", cert, "--tls-key", key, "--ca-cert", cert}
		s.startCore(c)
	}
	return s
}

func (s *site) startCore(c *core) { s.network.on(c.host, c.Start) }

// certify reissues a loopback certificate for the cores' addresses, and returns its files.
func (s *site) certify() (cert, key string) {
	files := etcdtest.NewCertificates(s.t)
	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	require.NoError(s.t, err)
	for _, c := range s.cores {
		pair.Leaf.IPAddresses = append(pair.Leaf.IPAddresses, net.ParseIP(c.host.address))
	}
	der, err := x509.CreateCertificate(rand.Reader, pair.Leaf, pair.Leaf, pair.Leaf.PublicKey, pair.PrivateKey)
	require.NoError(s.t, err)
	s.lab.Write("cores.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	return s.lab.Path("cores.pem"), files.Key
}

// claimant returns a core that says that it leads, or nil.
func (s *site) claimant() *core {
	for _, c := range s.cores {
		if c.Status().Leader == c.Name {
			return c
		}
	}
	return nil
}

// awaitLeader waits until every core names the same leader.
func (s *site) awaitLeader() (leader *core) {
	harness.Eventually(s.t, "the cores to agree on a leader", func() bool {
		leader = s.claimant()
		for _, c := range s.cores {
			if leader == nil || c.Status().Leader != leader.Name {
				return false
			}
		}
		return true
	})
	return leader
}

// note adds a line to the run's history, with the clock's time, as in the cores' logs and the journal.
func (s *site) note(format string, args ...any) {
	s.t.Helper()
	s.t.Logf("%s %s", time.Now().UTC().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// keepEvidence copies a failed run's journal and logs out of the sandbox.
func (s *site) keepEvidence() {
	if !s.t.Failed() {
		return
	}
	dir := filepath.Join(testbin.Root(s.t), "bin", "chaos")
	files := map[string]string{"journal.jsonl": s.lab.Read("cloud/journal.jsonl")}
	for _, c := range s.cores {
		files[c.Name+".log"] = c.Log()
	}
	assert.NoError(s.t, os.MkdirAll(dir, 0o755))
	for name, text := range files {
		assert.NoError(s.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	s.t.Logf("the journal and the cores' logs are in %s", dir)
}
