// Package mutate breaks the core in one small way at a time, and requires the simulation alone to catch each.
// The source is never changed: the mutants are compiled through an overlay.
//
//	go run ./core/internal/simulation/mutate/main.go                every mutant
//	go run ./core/internal/simulation/mutate/main.go -only canary   those whose names match
package mutate

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Main is the whole program.
func Main() {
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
	sound, grafted, err := b.buildAll(ctx, chosen)
	if err != nil {
		return err
	}

	var missed atomic.Int32
	var trying sync.WaitGroup
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	for _, m := range chosen {
		slots <- struct{}{}
		trying.Go(func() {
			defer func() { <-slots }()
			caught, err := catch(ctx, b, sound, &m, slices.Contains(grafted, m.name), seeds)
			switch {
			case err != nil:
				fmt.Printf("ERROR     %s: %v\n", m.name, err)
			case caught == nil:
				fmt.Printf("SURVIVED  %s\n", m.name)
			default:
				fmt.Printf("caught    %-56s seed %s: %.90s\n", m.name, caught.seed, caught.why)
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

// catch returns a seed that fails with the mutant and passes without it, or nil.
func catch(ctx context.Context, b *bench, sound simulation, m *mutant, grafted bool, seeds string) (_ *failure, err error) {
	broken := simulation{sound.program, m.name}
	if !grafted {
		if broken, err = b.buildOne(ctx, m); err != nil {
			return nil, err
		}
		defer os.Remove(broken.program)
	}
	caught, err := broken.run(ctx, m.seeds+","+seeds)
	if caught == nil {
		return nil, err
	}
	anyway, err := sound.run(ctx, caught.seed)
	if anyway != nil {
		return nil, fmt.Errorf("seed %s fails with no mutant too: %s", anyway.seed, anyway.why)
	}
	return caught, err
}
