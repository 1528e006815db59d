package bench_test

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/fleet"
)

// BenchmarkChangeReachesDNS gives the longest time from the provider's destroying an instance until DNS has dropped
// it: in a small group while a large one is launched and once that is steady, and in the large one itself.
func BenchmarkChangeReachesDNS(b *testing.B) {
	for _, size := range []int{1000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			all := figures{}
			for b.Loop() {
				changeBeside(b, size, all)
			}
			all.report(b)
		})
	}
}

func changeBeside(b *testing.B, size int, all figures) {
	const losses = 10
	r := start(b, 0, `discovery { dns = "127.0.0.1:0" }`+scaler("small", 20)+scaler("large", 0))
	defer r.core.Stop()
	plugin, server := joinCloud(b, r.Lab, 0), regexp.MustCompile(`serving DNS: address=(\S+)`).FindStringSubmatch(r.core.Log())[1]
	resolves := func(name string) bool {
		reply, _, err := (&dns.Client{Timeout: harness.Patience}).Exchange(new(dns.Msg).SetQuestion(name, dns.TypeA), server)
		require.NoError(b, err)
		return len(reply.Answer) > 0
	}
	lose := func(group string) time.Duration {
		time.Sleep(500 * time.Millisecond)
		status, _, err := r.core.API.Group(b.Context(), group, api.Read{Limit: 1})
		require.NoError(b, err)
		victim := status.Instances[0]
		name := victim.Name + "." + group + ".demo.remuda."
		require.True(b, resolves(name), name)
		require.NoError(b, plugin.Destroy(b.Context(), []string{victim.ID}))
		began := time.Now()
		for resolves(name) {
			require.Less(b, time.Since(began), harness.Patience, "DNS does not show the loss")
			time.Sleep(time.Millisecond)
		}
		return time.Since(began)
	}

	var launching, beside, within time.Duration
	receipt, err := r.core.API.Command(b.Context(), "large", fleet.Command{Verb: fleet.VerbScale, Size: &size})
	require.NoError(b, err)
	for began, launched := time.Now(), false; !launched; {
		require.Less(b, time.Since(began), 10*harness.Patience, "the large group is not steady")
		if status := r.core.Status(); status.Groups[1].Healthy > losses {
			launching = max(launching, lose("small"))
		} else {
			time.Sleep(time.Second)
		}
		large := r.core.Status().Groups[0]
		launched = large.Phase == fleet.Steady && large.ObservedGeneration >= receipt.Generation
	}
	for range losses {
		beside, within = max(beside, lose("small")), max(within, lose("large"))
	}
	all.add("launching-ms", launching.Seconds()*1000)
	all.add("beside-ms", beside.Seconds()*1000)
	all.add("within-ms", within.Seconds()*1000)
	all.addMemory(r)
}
