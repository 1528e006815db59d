package libvirt

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestAListThatIsSpoiltAtAnyCallIsAnErrorOrWhole(t *testing.T) {
	d := newDrill(t, refuse)
	d.create(d.launch())
	d.create(d.launch())
	failures := 0
	for struck := true; struck; {
		struck, _ = d.spoil(func(p *provider) error {
			listed, err := p.List(t.Context(), instance.Filter{})
			require.Len(t, listed, lo.Ternary(err == nil, 2, 0))
			failures += lo.Ternary(err == nil, 0, 1)
			return err
		})
	}
	require.GreaterOrEqual(t, failures, 7)
}

func TestAnUnreachableHostIsAFailedListAndEndsTheWatch(t *testing.T) {
	r := newRig(t)
	x := newProxy(t)
	r.restart(values{"uri": x.uri})
	r.create(r.launch())
	begun, ended := make(chan bool, 100), make(chan error)
	go func() {
		ended <- r.p.Watch(t.Context(), instance.Filter{IDs: []string{"none"}}, func([]instance.Instance) { begun <- true })
	}()
	<-begun

	always := func(uint32) bool { return true }
	x.arm(freeze, "", always)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := r.p.List(ctx, instance.Filter{})
	require.ErrorIs(t, err, context.DeadlineExceeded)

	x.arm(kill, "", always)
	x.hangUp()
	require.ErrorContains(t, <-ended, "the connection to libvirt broke")
	_, err = r.p.List(t.Context(), instance.Filter{})
	require.ErrorContains(t, err, "the connection to libvirt broke")

	x.disarm()
	require.Len(t, r.list(), 1)

	// A host that has been installed afresh has a pool of the same name, and none of the VMs.
	r.Virsh(fmt.Sprintf("pool-destroy %[1]s; pool-undefine %[1]s; pool-define-as %[1]s dir --target %s; pool-start %[1]s", r.Name, r.Dir))
	x.hangUp()
	r.Await("a list to notice", func() bool {
		_, err = r.p.List(t.Context(), instance.Filter{})
		require.Error(t, err)
		return strings.Contains(err.Error(), "its host and pool were")
	})
}

// exercise makes calls of every sort through a remote connection.
func (r *rig) exercise(uri string) {
	scope := r.p.Info().Scope
	r.restart(values{"uri": uri})
	require.Equal(r.t, scope, r.p.Info().Scope)
	id := r.create(r.launch(values{"user_data": "sent from afar"}))
	require.Contains(r.t, string(lo.Must(os.ReadFile(r.part(id, seedPart)))), "sent from afar")
	require.NoError(r.t, os.WriteFile(r.part(id, consolePart), []byte("heard from afar"), 0o600))
	require.Equal(r.t, "heard from afar", r.logs(id))
	r.destroy(id)
	require.Empty(r.t, r.Volumes())
}

func (r *rig) requireDenied(uri, text string) {
	r.t.Helper()
	_, err := r.tryOpen(values{"uri": uri})
	require.ErrorContains(r.t, err, text)
	require.Equal(r.t, sdk.Denied, sdk.ClassOf(err))
}

func TestSSH(t *testing.T) {
	r := newLoneRig(t)
	r.Need("/usr/sbin/sshd", "openssh-server")
	t.Setenv("SSH_AUTH_SOCK", "")
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	for _, key := range []string{"host", "user", "stranger"} {
		r.Run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", in(key))
	}
	require.NoError(t, os.WriteFile(in("known hosts"), append([]byte("[127.0.0.1]:2222 "), lo.Must(os.ReadFile(in("host.pub")))...), 0o600))
	require.NoError(t, os.MkdirAll("/run/sshd", 0o755))
	sshd := exec.CommandContext(t.Context(), "/usr/sbin/sshd", "-D", "-f", os.DevNull, "-h", in("host"), "-o", "ListenAddress=127.0.0.1:2222",
		"-o", "AuthorizedKeysFile="+in("user.pub"), "-o", "StrictModes=no")
	require.NoError(t, sshd.Start())
	t.Cleanup(func() { _ = sshd.Wait() })
	r.Await("sshd to listen", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:2222")
		return err == nil && conn.Close() == nil
	})

	uri := func(key, knownHosts string) string {
		return "qemu+ssh://root@127.0.0.1:2222/system?" + url.Values{"keyfile": {in(key)}, "known_hosts": {in(knownHosts)}}.Encode()
	}
	r.exercise(uri("user", "known hosts"))
	r.requireDenied(uri("stranger", "known hosts"), "Permission denied")
	r.requireDenied(uri("user", "nobody"), "Host key verification failed")
}

func TestTLS(t *testing.T) {
	r := newLoneRig(t)
	r.Need("/usr/bin/openssl", "openssl")
	// pki makes an authority, and a certificate for both ends.
	pki := func() (dir string) {
		dir = t.TempDir()
		const request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
		r.Run("sh", "-ec", `cd "$0"; `+request+" -subj /CN=authority -keyout cakey.pem -out cacert.pem; "+
			request+" -subj /CN=peer -keyout clientkey.pem -out clientcert.pem -CA cacert.pem -CAkey cakey.pem"+
			" -addext basicConstraints=critical,CA:FALSE -addext subjectAltName=IP:127.0.0.1", dir)
		return dir
	}
	good, other := pki(), pki()
	const file = "/etc/libvirt/libvirtd.conf"
	usual := lo.Must(os.ReadFile(file))
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `auth_unix_rw = "none"
		listen_addr = "127.0.0.1"
		ca_file = "%[1]s/cacert.pem"
		cert_file = "%[1]s/clientcert.pem"
		key_file = "%[1]s/clientkey.pem"`, good), 0o600))
	r.KillDaemon()
	require.NoError(t, os.WriteFile(file, usual, 0o600))

	const uri = "qemu+tls://127.0.0.1/system?pkipath="
	r.exercise(uri + good)
	r.requireDenied(uri+other, "unknown authority")
	r.Run("cp", filepath.Join(good, "cacert.pem"), other)
	_, err := r.tryOpen(values{"uri": uri + other})
	require.ErrorContains(t, err, "the daemon did not accept")
}
