package libvirt

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"testing"

	"github.com/google/uuid"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/virttest"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/conformance"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/schema"
)

func TestMain(m *testing.M) {
	virttest.Enter()
	os.Exit(m.Run())
}

type values = conformance.Values

func decode[T any](t *testing.T, layers ...values) T {
	t.Helper()
	merged := values{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	text, err := json.Marshal(merged)
	require.NoError(t, err)
	decoded, err := schema.Decode[T](text)
	require.NoError(t, err)
	return decoded
}

// rig is a provider on a site of the private daemon.
type rig struct {
	*virttest.Site
	t *testing.T
	p *provider
}

// newRig is for a test that runs beside others.
func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	return newLoneRig(t)
}

func newLoneRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{Site: virttest.New(t), t: t}
	r.p = r.open(nil)
	return r
}

func (r *rig) settings() values {
	return values{"pool": r.Name, "accelerator": "tcg", "max_memory_mb": 1 << 20}
}

func (r *rig) tryOpen(settings values) (*provider, error) {
	env := sdk.Env{DataDir: r.t.TempDir(), Log: hclog.New(&hclog.LoggerOptions{Output: r.t.Output()})}
	p, err := New(r.t.Context(), env, decode[Settings](r.t, r.settings(), settings))
	if err != nil {
		return nil, err
	}
	r.t.Cleanup(func() { require.NoError(r.t, p.(io.Closer).Close()) })
	return p.(*provider), nil
}

func (r *rig) open(settings values) *provider {
	r.t.Helper()
	p, err := r.tryOpen(settings)
	require.NoError(r.t, err)
	return p
}

// restart has a new provider take over, with nothing of the old one's.
func (r *rig) restart(settings values) {
	r.t.Helper()
	require.NoError(r.t, r.p.Close())
	r.p = r.open(settings)
}

// idle is a VM with nothing to boot. It costs little, and ignores its power button.
func (r *rig) idle() values {
	return values{"image": virttest.Image, "memory_mb": 32, "network": r.Name, "address_from": "none", "shutdown_timeout": "0s"}
}

// guest is laid over idle to boot the tiny guest.
var guest = values{
	"kernel": virttest.Kernel, "initrd": virttest.Initrd, "cmdline": "console=ttyS0 quiet", "memory_mb": 160,
	"address_from": "lease", "shutdown_timeout": "8m",
}

func (r *rig) launch(template ...values) instance.Launch[Template] {
	random := make([]byte, 16)
	_, _ = rand.Read(random)
	token := hex.EncodeToString(random)
	return instance.Launch[Template]{
		Token: token, Count: 1, Template: decode[Template](r.t, append([]values{r.idle()}, template...)...),
		Tags: map[string]string{instance.TagCluster: r.Name, instance.TagGroup: "web", instance.TagLaunch: token},
	}
}

// member has a data disk and a reserved address.
func (r *rig) member(name string, template ...values) instance.Launch[Template] {
	launch := r.launch(append([]values{{"address_from": "lease", "disks": []values{{"name": "data", "size_gb": 1}}}}, template...)...)
	launch.Tags[instance.TagGroup], launch.Tags[instance.TagMember] = "db", name
	return launch
}

func warming(launch instance.Launch[Template]) instance.Launch[Template] {
	launch.Tags[instance.TagWarming] = "true"
	return launch
}

func (r *rig) create(launch instance.Launch[Template]) string {
	r.t.Helper()
	made, err := r.p.Create(r.t.Context(), launch)
	require.NoError(r.t, err)
	require.Len(r.t, made, 1)
	return made[0].ID
}

// refused requires a launch to fail in a class, and to leave no domain or volume.
func (r *rig) refused(launch instance.Launch[Template], class sdk.Class, text string) {
	r.t.Helper()
	domains, volumes := r.Domains(), r.Files("remuda-*")
	made, err := r.p.Create(r.t.Context(), launch)
	require.ErrorContains(r.t, err, text)
	require.Equal(r.t, class, sdk.ClassOf(err), err)
	require.Empty(r.t, made)
	require.Equal(r.t, domains, r.Domains())
	require.Equal(r.t, volumes, r.Files("remuda-*"))
}

func (r *rig) list() []instance.Instance {
	r.t.Helper()
	listed, err := r.p.List(r.t.Context(), instance.Filter{Tags: map[string]string{instance.TagCluster: r.Name}})
	require.NoError(r.t, err)
	return listed
}

// look gives the state Gone if the instance is not listed.
func (r *rig) look(id string) instance.Instance {
	r.t.Helper()
	listed, err := r.p.List(r.t.Context(), instance.Filter{IDs: []string{id}})
	require.NoError(r.t, err)
	return append(listed, instance.Instance{State: instance.Gone})[0]
}

func (r *rig) await(id string, state instance.State) (view instance.Instance) {
	r.t.Helper()
	r.Await(id+" to be "+string(state), func() bool { view = r.look(id); return view.State == state })
	return view
}

func (r *rig) destroy(id string) {
	r.t.Helper()
	require.NoError(r.t, r.p.Destroy(r.t.Context(), []string{id}))
	r.await(id, instance.Gone)
}

func (r *rig) logs(id string) string {
	r.t.Helper()
	output, err := r.p.Logs(r.t.Context(), id)
	require.NoError(r.t, err)
	return string(output)
}

func (r *rig) sweep() {
	r.t.Helper()
	require.NoError(r.t, r.p.hosts.with(r.t.Context(), func(h *host) error { return r.p.sweep(r.t.Context(), h) }))
}

// part returns the path of an instance's volume.
func (r *rig) part(id, kind string) string {
	r.t.Helper()
	found := r.Files("*" + id + "." + kind)
	require.Len(r.t, found, 1, "the %s of %s", kind, id)
	return r.Path(found[0])
}

// foreign defines a domain by hand, on a disk.
func (r *rig) foreign(name, disk, metadata string) (id string) {
	r.t.Helper()
	id = uuid.NewString()
	r.Define("define", fmt.Sprintf(`<domain type="qemu"><name>%s-%s</name><uuid>%s</uuid><metadata>%s</metadata>
		<memory unit="MiB">32</memory><os><type arch="x86_64">hvm</type></os><features><acpi/></features><devices>
		<disk type="file"><driver name="qemu" type="qcow2"/><source file="%s"/><target dev="vda"/></disk>
		<interface type="network"><source network="%[1]s"/></interface></devices></domain>`, r.Name, name, id, metadata, disk))
	return id
}
