package hetzner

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
	member := Template{Volumes: []string{"db"}, Networks: []string{"a"}, PrivateIP: "10.0.0.5", PrimaryIPv4: "v4", PrimaryIPv6: "v6"}
	assert.ElementsMatch(t, []string{"volumes.0", "private_ip", "primary_ipv4", "primary_ipv6"}, shared(member, member))
	assert.Empty(t, shared(member, Template{Volumes: []string{"other"}, Networks: []string{"b"}, PrivateIP: "10.0.0.5", PrimaryIPv4: "db"}))
	assert.Empty(t, Template{}.Claims())
}
