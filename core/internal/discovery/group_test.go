package discovery

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

// namesOf names all of a group's nodes at once, by the manual's rules.
func namesOf(nodes map[string]fleet.Node) map[string]string {
	names, wanted := map[string]string{}, map[string]int{}
	for id, node := range nodes {
		if names[id] = node.Member; node.Member == "" {
			names[id] = strings.ToLower(node.Name)
		}
		wanted[names[id]]++
	}
	for id, name := range names {
		if nodes[id].Member == "" && (wanted[name] > 1 || len(name) > 63) {
			sum := sha256.Sum256([]byte("lab/" + id))
			names[id] = fmt.Sprintf("%.46s-%x", name, sum[:8])
		}
	}
	return names
}

func TestNamesAreTheSameHoweverTheNodesCameAndWent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(items ...string) string { return items[random.IntN(len(items))] }
	z, nodes, everUsed := newZone("demo", newRegistry(map[string][]fleet.Node{"web": nil})), map[string]fleet.Node{}, map[string]bool{"eu": true}
	ask := func(name string) string { return summary(z.reply(question(name+"web.demo.remuda.", dns.TypeA), false)) }
	addresses := func(of []fleet.Node) string {
		var all []string
		for _, node := range of {
			all = append(all, node.Address)
		}
		return strings.Join(append([]string{"NOERROR"}, slices.Compact(slices.Sorted(slices.Values(all)))...), "; ")
	}
	for range 500 {
		id := pick("1", "2", "3", "4", "5", "6")
		old, existed := nodes[id]
		next := fleet.Node{
			ID: id, Group: "web", Managed: true, Provider: "lab", Member: pick("", "", "", "a", "a.eu"), InService: random.IntN(3) > 0,
			Name: pick("a", "A", "b", strings.Repeat("x", 50), strings.Repeat("x", 70)), Address: pick("", "10.0.0.1", "10.0.0.2", "10.0.0."+id),
		}
		switch nodes[id] = next; {
		case !existed:
			z.directory.ReplaceNode(nil, &next)
		case random.IntN(2) == 0:
			z.directory.ReplaceNode(&old, &next)
		default:
			z.directory.ReplaceNode(&old, nil)
			delete(nodes, id)
		}

		all, serving := map[string][]fleet.Node{}, map[string][]fleet.Node{}
		for id, name := range namesOf(nodes) {
			if node := nodes[id]; node.Address != "" {
				if all[name], everUsed[name] = append(all[name], node), true; node.InService {
					serving[name] = append(serving[name], node)
				}
			}
		}
		require.Equal(t, addresses(slices.Concat(slices.Collect(maps.Values(serving))...)), ask(""))
		for name := range everUsed {
			want := "NXDOMAIN"
			if serving[name] != nil {
				want = addresses(serving[name])
			} else if all[name] != nil || name == "eu" && all["a.eu"] != nil {
				want = addresses(all[name])
			}
			require.Equal(t, want, ask(name+"."), "%s among %+v", name, nodes)
		}
	}
}
