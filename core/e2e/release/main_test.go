// Package release_test holds the built binaries to what they promise of waves, gates, checks and draining.
package release_test

import (
	"testing"

	"github.com/remuda/remuda/core/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
