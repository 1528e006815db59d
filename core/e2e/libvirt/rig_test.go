// Package libvirt runs the built core and plugin against a private libvirt daemon, with guests that really boot.
package libvirt

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/internal/testkit/virttest"
)

const plugin = "plugins/instance-libvirt/cmd/remuda-instance-libvirt"

func TestMain(m *testing.M) {
	virttest.Enter("core/cmd/remuda", plugin)
	os.Exit(m.Run())
}

// rig is a core on a site. Its group has the site's name, and so have the domains.
type rig struct {
	*virttest.Site
	t      *testing.T
	lab    *harness.Lab
	core   *harness.Core
	events *harness.Process
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{Site: virttest.New(t), t: t}
	testbin.Build(t, plugin)
	r.lab = harness.New(t)
	r.events = r.lab.Spawn(harness.Command{Program: "virsh", Args: []string{"event", "--all", "--loop"}})
	r.Await("the record of events to begin", func() bool {
		r.Define("define", `<domain type="qemu"><name>ping.`+r.Name+`</name><memory>1024</memory><os><type>hvm</type></os></domain>`)
		r.Virsh("undefine", "ping."+r.Name)
		return r.events.Stdout() != ""
	})
	return r
}

// idle is a template for a VM with nothing to boot, which costs little.
func (r *rig) idle() string {
	return fmt.Sprintf(`template {
		image            = %q
		memory_mb        = 32
		network          = %q
		address_from     = "none"
		shutdown_timeout = "300ms"
	}`, virttest.Image, r.Name)
}

// guest is a template and a health check for the tiny guest. Its probes bear with a stalled machine.
func (r *rig) guest(script, more string) string {
	return fmt.Sprintf(`template {
		image            = %q
		kernel           = %q
		initrd           = %q
		cmdline          = "console=ttyS0 quiet"
		memory_mb        = 160
		network          = %q
		shutdown_timeout = "3m"
		user_data        = %q
		%s
	}
	health {
		http     = "/"
		port     = 80
		interval = "500ms"
		failures = 120
	}`, virttest.Image, virttest.Kernel, virttest.Initrd, r.Name, script, more)
}

func provider(name string, site *virttest.Site, more string) string {
	return fmt.Sprintf(`instance "libvirt" %q {
		pool          = %q
		accelerator   = "tcg"
		max_memory_mb = 100000
		poll_interval = "2s"
		%s
	}
	`, name, site.Name, more)
}

func (r *rig) start(group string, providers ...string) {
	r.t.Helper()
	r.lab.Write("main.hcl", fmt.Sprintf("cluster \"demo\" {}\n%s\ngroup %q {\nprovider = instance.libvirt.local\n%s\n}\n",
		provider("local", r.Site, "")+strings.Join(providers, ""), r.Name, group))
	r.core = r.lab.Start("a")
}

func (r *rig) apply(old, replacement string) {
	r.t.Helper()
	r.lab.Edit("main.hcl", old, replacement)
	r.core.Must("apply", "main.hcl", "--yes")
}

func (r *rig) scale(size int) { r.core.Must("scale", r.Name, fmt.Sprint(size), "--yes") }

// settle waits until the host has just so many domains, none of them a former one, and the core is content.
func (r *rig) settle(count int, former ...virttest.Domain) (domains []virttest.Domain) {
	r.t.Helper()
	r.Await(fmt.Sprintf("%d domains and a steady group", count), func() bool {
		if status := r.core.Group(r.Name); status.Phase != fleet.Steady || status.ObservedGeneration != status.Generation {
			return false
		}
		domains = r.Domains()
		return len(domains) == count && lo.None(ids(domains), ids(former)) && r.core.Group(r.Name).Phase == fleet.Steady
	})
	r.core.AwaitSteady(r.Name)
	return r.Domains()
}

func ids(domains []virttest.Domain) []string {
	return lo.Map(domains, func(d virttest.Domain, _ int) string { return d.ID })
}

// requireVolumes requires the pool to hold these parts of each domain, and besides only members' disks.
func (r *rig) requireVolumes(domains []virttest.Domain) {
	r.t.Helper()
	want := r.Files("remuda.*")
	for _, d := range domains {
		for _, part := range []string{"root", "seed", "console"} {
			found := r.Files("*" + d.ID + "." + part)
			require.Len(r.t, found, 1, "the %s of %s", part, d.Name)
			want = append(want, found...)
		}
		want = append(want, r.Files("*"+d.ID+".warming")...)
	}
	require.ElementsMatch(r.t, want, r.Volumes())
}

func (r *rig) destroy() {
	r.t.Helper()
	r.core.Must("destroy", r.Name, "--yes")
	r.Await("the domains to go", func() bool { return len(r.Domains()) == 0 })
	r.core.AwaitGone(r.Name)
	r.requireVolumes(nil)
	require.Empty(r.t, r.Reservations())
}

var leased = regexp.MustCompile(`ipv4 +([\d.]+)/`)

// address is DHCP's word, and not the core's.
func (r *rig) address(d virttest.Domain) string {
	r.t.Helper()
	match := leased.FindStringSubmatch(r.Virsh("domifaddr", d.ID))
	require.NotNil(r.t, match, "the lease of %s", d.Name)
	return match[1]
}

func get(t *testing.T, address string) string {
	t.Helper()
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return strings.TrimSpace(string(body))
}

type event struct{ domain, what string }

var eventLine = regexp.MustCompile(`for domain '([^']+)': (.*)`)

// history is the daemon's record of the group's domains, such as "Defined Added" and "Stopped Shutdown".
func (r *rig) history() (events []event) {
	for _, match := range eventLine.FindAllStringSubmatch(r.events.Stdout(), -1) {
		if strings.HasPrefix(match[1], r.Name+"-") {
			events = append(events, event{match[1], match[2]})
		}
	}
	return events
}

func (r *rig) count(what string) int {
	return lo.CountBy(r.history(), func(e event) bool { return e.what == what })
}

// The events that end a domain's time.
const (
	doomed = "urn:remuda:removing"
	gone   = "Undefined"
)

// peak returns the most domains with this in their names that there have been at once, each until an event.
func (r *rig) peak(name, until string) (most int) {
	present := map[string]bool{}
	for _, e := range r.history() {
		if strings.Contains(e.what, until) {
			delete(present, e.domain)
		} else if e.what == "Defined Added" && strings.Contains(e.domain, name) {
			present[e.domain] = true
		}
		most = max(most, len(present))
	}
	return most
}
