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

// BenchmarkChangeReachesDNS gives the longest time until DNS shows a change: the scaling of a small group while a
// large one is launched and once that is steady, and the loss of one of the large group's own instances.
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
	r := start(b, 0, `discovery { dns = "127.0.0.1:0" }`+scaler("small", 1)+scaler("large", 0))
	defer r.core.Stop()
	server := regexp.MustCompile(`serving DNS: address=(\S+)`).FindStringSubmatch(r.core.Log())[1]
	ask := func(name string) []dns.RR {
		reply, _, err := (&dns.Client{Timeout: harness.Patience}).Exchange(new(dns.Msg).SetQuestion(name+".demo.remuda.", dns.TypeA), server)
		require.NoError(b, err)
		return reply.Answer
	}
	untilAnswers := func(name string, answers int, change func() error) time.Duration {
		began := time.Now()
		require.NoError(b, change())
		for len(ask(name)) != answers {
			require.Less(b, time.Since(began), harness.Patience, "DNS does not show the change")
			time.Sleep(time.Millisecond)
		}
		return time.Since(began)
	}
	small := 1
	changeSmall := func() time.Duration {
		small = 3 - small
		return untilAnswers("small", small, func() error {
			_, err := r.core.API.Command(b.Context(), "small", fleet.Command{Verb: fleet.VerbScale, Size: &small})
			return err
		})
	}

	var launching, beside, within time.Duration
	receipt, err := r.core.API.Command(b.Context(), "large", fleet.Command{Verb: fleet.VerbScale, Size: &size})
	require.NoError(b, err)
	for began, launched := time.Now(), false; !launched; {
		require.Less(b, time.Since(began), 10*harness.Patience, "the large group is not steady")
		launching = max(launching, changeSmall())
		time.Sleep(250 * time.Millisecond)
		large := r.core.Status().Groups[0]
		launched = large.Phase == fleet.Steady && large.ObservedGeneration >= receipt.Generation
	}
	large, _, err := r.core.API.Group(b.Context(), "large", api.Read{Limit: 10})
	require.NoError(b, err)
	plugin := joinCloud(b, r.Lab, 0)
	require.NoError(b, plugin.Destroy(b.Context(), []string{large.Instances[0].ID})) // its first call reads the journal
	for _, victim := range large.Instances[1:] {
		beside = max(beside, changeSmall())
		name := victim.Name + ".large"
		require.Len(b, ask(name), 1)
		within = max(within, untilAnswers(name, 0, func() error { return plugin.Destroy(b.Context(), []string{victim.ID}) }))
	}
	all.add("launching-ms", launching.Seconds()*1000)
	all.add("beside-ms", beside.Seconds()*1000)
	all.add("within-ms", within.Seconds()*1000)
	all.addMemory(r)
}
