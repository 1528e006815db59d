// Mutate breaks the core in one small way at a time, and requires the simulation alone to catch each.
// The source is never changed: each mutant is compiled through an overlay.
//
//	go run ./core/internal/simulation/mutate              every mutant
//	go run ./core/internal/simulation/mutate -only canary those whose names match
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

func main() {
	only := flag.String("only", "", "a regular expression that picks mutants by name")
	seeds := flag.String("seeds", "1-5000", "the seeds to try after a mutant's own")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *only, *seeds)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, only, seeds string) error {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	chosen := slices.DeleteFunc(slices.Clone(mutants), func(m mutant) bool { return !pattern.MatchString(m.name) })
	if len(chosen) == 0 {
		return fmt.Errorf("no mutant's name matches %q", only)
	}
	b, err := newBench(ctx)
	if err != nil {
		return err
	}
	defer b.close()
	if err := checkBaseline(ctx, b, chosen); err != nil {
		return err
	}

	var missed atomic.Int32
	var trying sync.WaitGroup
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	for _, m := range chosen {
		slots <- struct{}{}
		trying.Go(func() {
			defer func() { <-slots }()
			failure, err := b.simulate(ctx, &m, m.seeds+","+seeds)
			switch {
			case err != nil:
				fmt.Printf("ERROR     %s: %v\n", m.name, err)
			case failure == "":
				fmt.Printf("SURVIVED  %s\n", m.name)
			default:
				fmt.Printf("caught    %-44s %.110s\n", m.name, failure)
				return
			}
			missed.Add(1)
		})
	}
	trying.Wait()
	if n := missed.Load(); n > 0 {
		return fmt.Errorf("%d of %d mutants were not caught", n, len(chosen))
	}
	fmt.Printf("all %d mutants were caught\n", len(chosen))
	return nil
}

// checkBaseline makes sure that the seeds which catch the mutants do not fail without them.
func checkBaseline(ctx context.Context, b *bench, chosen []mutant) error {
	var seeds []string
	for _, m := range chosen {
		seeds = append(seeds, m.seeds)
	}
	failure, err := b.simulate(ctx, nil, strings.Join(seeds, ","))
	if failure != "" {
		return errors.New("the simulation fails with no mutant: " + failure)
	}
	return err
}
