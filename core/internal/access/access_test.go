package access_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestBadRequestsForTokensAreRefused(t *testing.T) {
	tokens, _, err := access.Add(nil, access.Request{Name: "ci", Role: access.Admin}, "root", time.Now())
	require.NoError(t, err)
	for complaint, request := range map[string]access.Request{
		"already a token":   {Name: "CI", Role: access.Viewer},
		"uses the name":     {Name: "Root", Role: access.Viewer},
		"name is invalid":   {Name: "core:a", Role: access.Viewer},
		"role must be":      {Name: "a", Role: "owner"},
		"cannot be limited": {Name: "a", Role: access.Admin, Groups: []string{"web"}},
		"group's name":      {Name: "a", Role: access.Viewer, Groups: []string{""}},
		"must expire":       {Name: "a", Role: access.Viewer, Expires: -1},
	} {
		_, _, err := access.Add(tokens, request, "root", time.Now())
		assert.ErrorContains(t, err, complaint)
	}
}

func TestAPassEndsAtItsTimeOrWithItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := lo.Must(access.NewGuard("root's own", "demo"))
		tokens, issued, err := access.Add(nil, access.Request{Name: "a", Role: access.Operator, Expires: fleet.Duration(3 * time.Hour)}, "root", time.Now())
		require.NoError(t, err)
		identify := func(secret string) (access.Caller, error) {
			return guard.Identify(secret, func() ([]access.Token, error) { return tokens, nil })
		}
		holds := func(secret string) bool { return lo.T2(identify(secret)).B == nil }
		pass := func(secret string, life time.Duration) string {
			return guard.Pass(lo.Must(identify(secret)), life).Secret
		}
		brief, long := pass(issued.Secret, time.Hour), pass(issued.Secret, 24*time.Hour)
		renewed := pass(brief, 24*time.Hour)

		time.Sleep(time.Hour - time.Second)
		assert.True(t, holds(brief) && holds(renewed))
		time.Sleep(time.Second)
		assert.False(t, holds(brief) || holds(renewed), "a pass cannot prolong itself")
		assert.True(t, holds(long) && holds(issued.Secret))
		time.Sleep(2 * time.Hour)
		assert.False(t, holds(long) || holds(issued.Secret))
	})
}

func TestAPassHoldsOnlyAsItWasSignedAndWhereItWas(t *testing.T) {
	guard := lo.Must(access.NewGuard("root's own", "demo"))
	pass, none := guard.CommandPass(time.Hour), func() ([]access.Token, error) { return nil, nil }
	assert.Equal(t, access.Viewer, lo.Must(guard.Identify(pass, none)).Role)

	parts := strings.Split(pass, ".")
	forged := parts[0] + "." + base64.RawURLEncoding.EncodeToString([]byte(`{"n":"root","e":99999999999999}`)) + "."
	for _, secret := range []string{forged, forged + parts[2], pass + "x", pass[:len(pass)-1]} {
		_, err := guard.Identify(secret, none)
		assert.ErrorIs(t, err, access.ErrUnauthorized, secret)
	}
	for _, other := range [][2]string{{"another", "demo"}, {"root's own", "staging"}} {
		_, err := lo.Must(access.NewGuard(other[0], other[1])).Identify(pass, none)
		assert.ErrorIs(t, err, access.ErrUnauthorized, other)
	}
}
