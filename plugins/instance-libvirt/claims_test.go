package libvirt

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/sdk/instance"
)

func TestClaimsAreEqualOnlyForTheSameThing(t *testing.T) {
	shared := func(a, b Template) []string {
		return lo.Map(lo.Intersect(a.Claims(), b.Claims()), func(c instance.Claim, _ int) string { return c.Field })
	}
	member := Template{Bridge: "br0", Address: "10.0.0.5", MAC: "52:54:00:12:34:56"}
	assert.ElementsMatch(t, []string{"address", "mac"}, shared(member, member))
	assert.Empty(t, shared(member, Template{Bridge: "br1", Address: member.Address, MAC: member.MAC}))
	assert.Empty(t, Template{}.Claims())
}
