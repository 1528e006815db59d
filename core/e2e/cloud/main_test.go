// Package cloud runs the built core and cloud plugins against fakes of their clouds.
package cloud

import (
	"testing"

	"github.com/remuda/remuda/core/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
