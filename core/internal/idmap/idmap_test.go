package idmap_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/idmap"
)

type thing struct{ id string }

func (t *thing) Key() string { return t.id }

func TestAMapAgreesWithGosAsItGrowsAndShrinks(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for _, keys := range []int{1, 7, 50, 3000} {
		var got idmap.Map[*thing]
		want := map[string]*thing{}
		for _, puts := range []float64{0, 0.9, 0.5, 0.02, 1, 0} {
			for range 1000 + 5*keys {
				id := strconv.Itoa(dice.IntN(keys))
				if dice.Float64() < puts {
					want[id] = &thing{id}
					got.Put(want[id])
				} else {
					delete(want, id)
					got.Delete(id)
				}
				require.Equal(t, len(want), got.Len())
			}
			for key := range keys {
				require.Same(t, want[strconv.Itoa(key)], got.Get(strconv.Itoa(key)))
			}
		}
	}
}

// Among so many keys, some twenty pairs share their hash.
func TestKeysWithOneHashAreToldApart(t *testing.T) {
	const keys = 400_000
	var m idmap.Map[*thing]
	for key := range keys {
		m.Put(&thing{strconv.Itoa(key)})
	}
	require.Equal(t, keys, m.Len())
}
