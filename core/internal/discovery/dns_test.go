package discovery

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/registry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fakeRegistry struct {
	loading  error
	groups   map[string][]fleet.Node
	follower registry.Follower
}

func newRegistry(groups map[string][]fleet.Node) *fakeRegistry { return &fakeRegistry{groups: groups} }

func (r *fakeRegistry) WaitLoaded(context.Context) error { return r.loading }

func (r *fakeRegistry) BlockNames() []string { return []string{"block"} }

func (r *fakeRegistry) SelectNodes(query fleet.Query) iter.Seq[fleet.Node] {
	var nodes []fleet.Node
	for _, name := range slices.Sorted(maps.Keys(r.groups)) {
		for _, node := range r.groups[name] {
			if node.Group, node.Managed = name, true; query.Group == "" || query.Group == name {
				nodes = append(nodes, node)
			}
		}
	}
	return slices.Values(nodes)
}

func (r *fakeRegistry) Follow(follower registry.Follower) {
	groups := r.groups
	r.follower, r.groups = follower, nil
	r.become(groups)
}

func (r *fakeRegistry) become(groups map[string][]fleet.Node) {
	for node := range r.SelectNodes(fleet.Query{}) {
		r.follower.ReplaceNode(&node, nil)
	}
	for name := range r.groups {
		r.follower.SetGroup(name, false)
	}
	r.groups = groups
	for node := range r.SelectNodes(fleet.Query{}) {
		r.follower.ReplaceNode(nil, &node)
	}
	for name := range r.groups {
		r.follower.SetGroup(name, true)
	}
}

func serve(t *testing.T, registry Registry) string {
	t.Helper()
	server, err := ListenDNS("127.0.0.1:0", "Demo", registry)
	require.NoError(t, err)
	served := make(chan error)
	go func() { served <- server.Serve(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-served) })
	return server.Address()
}

func question(name string, kind uint16) *dns.Msg { return new(dns.Msg).SetQuestion(name, kind) }

func exchange(t *testing.T, network, address string, query *dns.Msg) *dns.Msg {
	t.Helper()
	reply, _, err := (&dns.Client{Net: network, Timeout: time.Minute}).Exchange(query, address)
	require.NoError(t, err)
	return reply
}

// summary gives a reply's code, and then the data of its answers in order.
func summary(reply *dns.Msg) string {
	var data []string
	for _, record := range reply.Answer {
		data = append(data, strings.TrimPrefix(record.String(), record.Header().String()))
	}
	slices.Sort(data)
	return strings.Join(append([]string{dns.RcodeToString[reply.Rcode]}, data...), "; ")
}

func manyNodes(count int) []fleet.Node {
	nodes := make([]fleet.Node, count)
	for i := range nodes {
		nodes[i] = fleet.Node{ID: fmt.Sprintf("i-%06d", i), Address: net.IPv4(10, byte(i>>16), byte(i>>8), byte(i)).String(), Port: 80, InService: true}
	}
	return nodes
}

func TestAnswers(t *testing.T) {
	address := serve(t, newRegistry(map[string][]fleet.Node{
		"Web": {
			{ID: "i-1", Address: "10.0.0.1", Port: 80, InService: true},
			{ID: "i-2", Name: "Web Two", Address: "10.0.0.1", Port: 81, InService: true},
			{ID: "i-3", Address: "fd00::3", Port: 80, InService: true},
			{ID: "i-4", Address: "10.0.0.4", Port: 80},
			{ID: "i-5", InService: true},
			{ID: "i-6", Address: "not a host", InService: true},
		},
		"db": {
			{ID: "a", Member: "DB-0.eu", Address: "10.1.0.1", Port: 5432},
			{ID: "b", Member: "db-1", Address: "10.1.0.2"},
			{ID: "c", Member: "db-1", Address: "10.1.0.3", InService: true},
			{ID: "d", Member: "not\na name", Address: "10.1.0.4"},
		},
		"named": {{ID: "n", Address: "host.example", Port: 22, InService: true}},
		"empty": nil,
	}))
	const services = "NOERROR; 1 1 80 i-1.web.demo.remuda.; 1 1 80 i-3.web.demo.remuda.; 1 1 81 web-two.web.demo.remuda."
	for asked, want := range map[string]string{
		"A web.demo.remuda.":              "NOERROR; 10.0.0.1",
		"A wEb.dEmO.ReMuDa.":              "NOERROR; 10.0.0.1",
		"AAAA web.demo.remuda.":           "NOERROR; fd00::3",
		"SRV web.demo.remuda.":            services,
		"SRV _http._tcp.web.demo.remuda.": services,
		"A _http._tcp.web.demo.remuda.":   "NOERROR",
		"SRV _tcp.web.demo.remuda.":       "NOERROR",
		"MX web.demo.remuda.":             "NOERROR",
		"A i-4.web.demo.remuda.":          "NOERROR; 10.0.0.4",
		"A i-5.web.demo.remuda.":          "NXDOMAIN",
		"A db-0.EU.db.demo.remuda.":       "NOERROR; 10.1.0.1",
		"SRV db-0.eu.db.demo.remuda.":     "NOERROR; 1 1 5432 db-0.eu.db.demo.remuda.",
		"AAAA db-0.eu.db.demo.remuda.":    "NOERROR",
		"A eu.db.demo.remuda.":            "NOERROR",
		`A db-0\.eu.db.demo.remuda.`:      "NXDOMAIN",
		"A db-1.db.demo.remuda.":          "NOERROR; 10.1.0.3",
		"A d.db.demo.remuda.":             "NOERROR; 10.1.0.4",
		"A db-9.db.demo.remuda.":          "NXDOMAIN",
		"A n.named.demo.remuda.":          "NOERROR; host.example.",
		"SRV named.demo.remuda.":          "NOERROR; 1 1 22 host.example.",
		"A empty.demo.remuda.":            "NOERROR",
		"A block.demo.remuda.":            "NOERROR",
		"A nothing.demo.remuda.":          "NXDOMAIN",
		"A demo.remuda.":                  "NOERROR",
		"SOA demo.remuda.":                "NOERROR; demo.remuda. hostmaster.demo.remuda. 1 3600 600 86400 1",
		"AXFR demo.remuda.":               "REFUSED",
		"A web.other.remuda.":             "REFUSED",
		"A web.xdemo.remuda.":             "REFUSED",
		"A .":                             "REFUSED",
	} {
		kind, name, _ := strings.Cut(asked, " ")
		for _, network := range []string{"udp", "tcp"} {
			reply := exchange(t, network, address, question(name, dns.StringToType[kind]))
			assert.Equal(t, want, summary(reply), asked)
			assert.Equal(t, want != "REFUSED", reply.Authoritative, asked)
			assert.Equal(t, want == "NOERROR" || want == "NXDOMAIN", len(reply.Ns) == 1, "an SOA lets absence be cached: %s", asked)
		}
	}
}

func TestEachServiceTargetLeadsToItsOwnNode(t *testing.T) {
	nodes := manyNodes(6)
	for i, name := range []string{"twin", "TWIN", "tw.in", "tw in", strings.Repeat("long", 100), "日本"} {
		nodes[i].Name, nodes[i].Port = name, 1+i
	}
	address := serve(t, newRegistry(map[string][]fleet.Node{"web": nodes}))
	reply := exchange(t, "tcp", address, question("web.demo.remuda.", dns.TypeSRV))
	require.Len(t, reply.Answer, len(nodes))
	for i, record := range reply.Answer {
		service := record.(*dns.SRV)
		resolved := exchange(t, "udp", address, question(service.Target, dns.TypeA))
		require.Equal(t, "NOERROR; "+nodes[service.Port-1].Address, summary(resolved))
		assert.Equal(t, resolved.Answer[0].String(), reply.Extra[i].String())
	}
}

func TestLargeAnswersFitTheTransport(t *testing.T) {
	for _, c := range []struct {
		nodes         int
		kind          uint16
		network       string
		edns          uint16
		answers, size int
		truncated     bool
	}{
		{29, dns.TypeA, "udp", 0, 29, 512, false},
		{30, dns.TypeA, "udp", 0, 29, 512, true},
		{30, dns.TypeA, "udp", 100, 29, 512, true},
		{74, dns.TypeA, "udp", 4096, 74, 1232, false},
		{75, dns.TypeA, "udp", 4096, 74, 1232, true},
		{10, dns.TypeSRV, "udp", 0, 10, 512, false}, // only additional records are left out
		{20, dns.TypeSRV, "udp", 0, 10, 512, true},
		{4000, dns.TypeA, "tcp", 0, 4000, 65535, false},
		{5000, dns.TypeA, "tcp", 0, 4093, 65535, false},
	} {
		query := question("web.demo.remuda.", c.kind)
		if c.edns > 0 {
			query.SetEdns0(c.edns, false)
		}
		reply := exchange(t, c.network, serve(t, newRegistry(map[string][]fleet.Node{"web": manyNodes(c.nodes)})), query)
		reply.Compress = true
		assert.Equal(t, c.answers, len(reply.Answer), "%+v", c)
		assert.LessOrEqual(t, reply.Len(), c.size, "%+v", c)
		assert.Equal(t, c.truncated, reply.Truncated, "%+v", c)
		assert.Equal(t, c.edns > 0, reply.IsEdns0() != nil, "%+v", c)
	}
}

func TestAnswersFollowTheRegistry(t *testing.T) {
	registry := newRegistry(nil)
	address := serve(t, registry)
	for _, step := range []struct {
		groups map[string][]fleet.Node
		want   string
	}{
		{nil, "NXDOMAIN"},
		{map[string][]fleet.Node{"web": manyNodes(1)}, "NOERROR; 10.0.0.0"},
		{map[string][]fleet.Node{"web": manyNodes(2)[1:]}, "NOERROR; 10.0.0.1"},
		{map[string][]fleet.Node{"WEB": manyNodes(3)[2:]}, "NOERROR; 10.0.0.2"},
		{map[string][]fleet.Node{"WEB": nil}, "NOERROR"},
		{nil, "NXDOMAIN"},
	} {
		registry.become(step.groups)
		assert.Equal(t, step.want, summary(exchange(t, "udp", address, question("web.demo.remuda.", dns.TypeA))))
	}
}

func TestNothingIsDeniedBeforeTheRegistryIsLoaded(t *testing.T) {
	address := serve(t, &fakeRegistry{loading: errors.New("not yet")})
	assert.Equal(t, "SERVFAIL", summary(exchange(t, "udp", address, question("web.demo.remuda.", dns.TypeA))))
}

func TestOddQueriesAreTurnedAway(t *testing.T) {
	address := serve(t, newRegistry(nil))
	conn, err := net.Dial("udp", address)
	require.NoError(t, err)
	defer conn.Close()
	for _, garbage := range []string{"", "x", "\x00\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00"} {
		_, err = conn.Write([]byte(garbage))
		require.NoError(t, err)
	}
	newer := question("demo.remuda.", dns.TypeA).SetEdns0(1232, false)
	newer.IsEdns0().SetVersion(1)
	assert.Equal(t, dns.RcodeBadVers, exchange(t, "udp", address, newer).Rcode)
	assert.Equal(t, dns.RcodeNotImplemented, exchange(t, "udp", address, new(dns.Msg).SetNotify("demo.remuda.")).Rcode)
}

func TestABusyPortIsAnError(t *testing.T) {
	address := serve(t, newRegistry(nil))
	_, err := ListenDNS(address, "demo", newRegistry(nil))
	assert.ErrorContains(t, err, "cannot serve DNS on "+address)
}

func BenchmarkQueryAmong100000Nodes(b *testing.B) {
	zone := newZone("demo", newRegistry(map[string][]fleet.Node{"web": manyNodes(100_000)}))
	for _, name := range []string{"web.demo.remuda.", "i-000007.web.demo.remuda."} {
		query := question(name, dns.TypeA)
		require.NotEmpty(b, zone.reply(query, true).Answer)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				zone.reply(query, true)
			}
		})
	}
}
