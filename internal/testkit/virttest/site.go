package virttest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/testbin"
)

// The daemon's socket, and the tiny guest that scripts/vm/guest.sh builds.
const (
	Socket = "/run/libvirt/libvirt-sock"
	Kernel = "/var/lib/libvirt/images/vmlinuz"
	Initrd = "/var/lib/libvirt/images/initrd"
)

// Image is an empty base image of 1 GiB, which is in every site's pool.
const Image = "base.qcow2"

// Patience is how long a wait lasts. It allows for emulated guests on a very busy machine.
const Patience = 4 * time.Minute

var sites atomic.Int32

// Site is a pool and a network for one test.
type Site struct {
	// Name is that of the pool, of the network and of its bridge.
	Name string
	// Dir is the pool's folder.
	Dir string

	t      testing.TB
	number int32
}

// New makes a site. When the test ends, the domains on its network are removed.
func New(t testing.TB) *Site {
	t.Helper()
	Need(t)
	s := &Site{t: t, number: sites.Add(1) % 256}
	s.Name = fmt.Sprintf("site%d", s.number)
	s.Dir = "/var/lib/libvirt/" + s.Name
	require.NoError(t, os.Mkdir(s.Dir, 0o755))
	s.Run("qemu-img", "create", "-f", "qcow2", s.Path(Image), "1G")
	// Without no-ping, dnsmasq spends three seconds on each new address.
	s.Define("net-define", fmt.Sprintf(`<network><name>%[1]s</name><bridge name="%[1]s" stp="off"/><dns enable="no"/>
		<ip address="%s" netmask="255.255.255.0"><dhcp><range start="%s" end="%s"/></dhcp></ip>
		<options xmlns="http://libvirt.org/schemas/network/dnsmasq/1.0"><option value="no-ping"/></options></network>`,
		s.Name, s.Address(1), s.Address(100), s.Address(254)))
	s.Virsh(fmt.Sprintf("pool-define-as %[1]s dir --target %s; pool-start %[1]s; net-start %[1]s", s.Name, s.Dir))
	t.Cleanup(s.close)
	return s
}

func (s *Site) close() {
	for _, d := range s.Domains() {
		if console, _ := filepath.Glob(s.Path("*" + d.ID + ".console")); s.t.Failed() && len(console) > 0 {
			text, _ := os.ReadFile(console[0])
			s.t.Logf("the console of %s, which is %s:\n%s", d.Name, d.State, text[max(0, len(text)-4000):])
		}
		_, _ = virsh(fmt.Sprintf("destroy %[1]s; undefine %[1]s --managed-save --nvram", d.ID)) // it may be off, or gone
	}
	s.Virsh(fmt.Sprintf("pool-destroy %[1]s; pool-undefine %[1]s; net-destroy %[1]s; net-undefine %[1]s", s.Name))
	require.NoError(s.t, os.RemoveAll(s.Dir))
}

// Need is for a test that needs a further Debian package, which provides this file.
func (s *Site) Need(file, pkg string) {
	s.t.Helper()
	_, err := os.Stat(file)
	testbin.SkipIfLacking(s.t, "the package "+pkg, err)
}

// Address returns one in the site's subnet. DHCP gives out those from 100 up.
func (s *Site) Address(last int) string { return fmt.Sprintf("10.77.%d.%d", s.number, last) }

// Path returns where a volume of the pool is.
func (s *Site) Path(volume string) string { return filepath.Join(s.Dir, volume) }

// Run runs a program that must succeed, and returns what it printed.
func (s *Site) Run(program string, args ...string) string {
	s.t.Helper()
	said, err := exec.Command(program, args...).CombinedOutput()
	require.NoError(s.t, err, "%s %q: %s", program, args, said)
	return strings.TrimSpace(string(said))
}

func virsh(args ...string) (string, error) {
	said, err := exec.Command("virsh", append([]string{"--quiet"}, args...)...).CombinedOutput()
	return string(said), err
}

// Virsh runs a command that must succeed.
func (s *Site) Virsh(args ...string) string {
	s.t.Helper()
	return s.Run("virsh", append([]string{"--quiet"}, args...)...)
}

// Define runs a command of virsh that takes a file of XML.
func (s *Site) Define(command, xml string) {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "definition.xml")
	require.NoError(s.t, os.WriteFile(file, []byte(xml), 0o600))
	s.Virsh(command, file)
}

// Domain is a virtual machine, as virsh shows it.
type Domain struct {
	ID, Name, MAC string
	// State is such as "running" or "shut off (saved)".
	State string
}

var (
	firstMAC    = regexp.MustCompile(`<mac address='([^']+)'`)
	reservation = regexp.MustCompile(`<host mac='([^']+)'.* ip='([^']+)'`)
)

// Domains returns those that are on the site's network or bridge, in order of name.
func (s *Site) Domains() (domains []Domain) {
	s.t.Helper()
	for line := range strings.Lines(s.Virsh("list", "--all", "--uuid", "--name")) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		said, err := virsh(fmt.Sprintf("dumpxml %[1]s; domstate %[1]s --reason", id))
		definition, state, _ := strings.Cut(said, "</domain>")
		if err != nil {
			require.Regexp(s.t, "failed to get domain|Domain not found", said)
		} else if strings.Contains(definition, "='"+s.Name+"'") {
			if state = strings.TrimSpace(state); strings.HasPrefix(state, "running") {
				state = "running"
			}
			domains = append(domains, Domain{ID: id, Name: name, MAC: firstMAC.FindStringSubmatch(definition)[1], State: state})
		}
	}
	slices.SortFunc(domains, func(a, b Domain) int { return strings.Compare(a.Name, b.Name) })
	return domains
}

// Files returns the names in the pool's folder that match a pattern.
func (s *Site) Files(pattern string) []string {
	s.t.Helper()
	paths, err := filepath.Glob(s.Path(pattern))
	require.NoError(s.t, err)
	for i, path := range paths {
		paths[i] = filepath.Base(path)
	}
	return paths
}

// Volumes returns the files in the pool, other than Image and the empty receipts of launches.
func (s *Site) Volumes() []string {
	s.t.Helper()
	return slices.DeleteFunc(s.Files("*"), func(name string) bool { return name == Image || strings.HasSuffix(name, ".launched") })
}

// Reservations returns the network's fixed addresses by MAC. Its running and stored definitions must agree.
func (s *Site) Reservations() map[string]string {
	s.t.Helper()
	read := func(flags ...string) map[string]string {
		found := map[string]string{}
		for _, match := range reservation.FindAllStringSubmatch(s.Virsh(append([]string{"net-dumpxml", s.Name}, flags...)...), -1) {
			found[match[1]] = match[2]
		}
		return found
	}
	running := read()
	require.Equal(s.t, running, read("--inactive"))
	return running
}

// KillDaemon is kill -9, and waits for the next daemon to answer. No other test may be running.
func (s *Site) KillDaemon() {
	s.t.Helper()
	text, err := os.ReadFile("/run/libvirtd.pid")
	require.NoError(s.t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(s.t, err)
	require.NoError(s.t, syscall.Kill(pid, syscall.SIGKILL))
	s.Await("the daemon to answer again", func() bool {
		if syscall.Kill(pid, 0) == nil {
			return false
		}
		_, err := virsh("list")
		return err == nil
	})
}

// Await waits until a condition holds. It asks ever more slowly, to leave the processors to the guests.
func (s *Site) Await(what string, holds func() bool) {
	s.t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 20 * time.Millisecond; !holds(); pause = min(pause*3/2, 500*time.Millisecond) {
		require.True(s.t, time.Now().Before(deadline), "waited %s for %s", Patience, what)
		time.Sleep(pause)
	}
}
