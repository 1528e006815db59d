package sdk_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/sdk"
)

func TestClassOfStatus(t *testing.T) {
	for class, statuses := range map[sdk.Class][]int{
		sdk.Throttled: {429},
		sdk.Denied:    {401, 403},
		sdk.Invalid:   {400, 404, 412, 413, 422},
		sdk.Unknown:   {0, 200, 408, 409, 499, 500, 502, 503, 504},
	} {
		for _, status := range statuses {
			assert.Equal(t, class, sdk.ClassOfStatus(status), status)
		}
	}
}
