package libvirt

import (
	"testing"

	"github.com/remuda/remuda/sdk/conformance"
)

func TestConformance(t *testing.T) {
	r := newRig(t)
	template := r.idle()
	template["shutdown_timeout"] = "200ms" // so that stops outlast their calls
	conformance.Instance(t, New, r.settings(), template)
}
