package simulation

import (
	"hash/fnv"
	"math/rand/v2"
	"time"
)

// dice is one stream of chance.
type dice struct{ *rand.Rand }

func newDice(seed uint64, name string) dice {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return dice{rand.New(rand.NewPCG(seed, hash.Sum64()))}
}

func (d dice) chance(p float64) bool { return d.Float64() < p }

func (d dice) upTo(most time.Duration) time.Duration { return time.Duration(d.Int64N(int64(most) + 1)) }

func (d dice) between(least, most time.Duration) time.Duration { return least + d.upTo(most-least) }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }
