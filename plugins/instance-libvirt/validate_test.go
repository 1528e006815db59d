package libvirt

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestTemplatesAreCheckedOffline(t *testing.T) {
	disk := values{"name": "data", "size_gb": 1}
	validate := func(change values, member string) error {
		return decode[Template](t, values{"image": "debian.qcow2"}, change).Validate(instance.Use{Member: member})
	}
	for _, good := range []values{
		{}, {"image": "", "kernel": "vmlinuz", "initrd": "/boot/initrd", "cmdline": `a="b c"`},
		{"bridge": "br0", "mac": "52:54:00:AB:cd:01", "address": "10.0.0.5"}, {"disks": []values{disk}, "shutdown_timeout": "0s"},
	} {
		assert.NoError(t, validate(good, "db-0"), good)
	}
	for want, bad := range map[string]values{
		"image: is required":               {"image": ""},
		"image: must be one line":          {"image": "a\x00b"},
		"cmdline: must be one line":        {"kernel": "k", "cmdline": "a\nb"},
		"network: must be one line":        {"network": "a\uffff"},
		"image: must be a volume's name":   {"image": "https://example.com/debian.qcow2"},
		"kernel: must be a volume's name":  {"kernel": "./vmlinuz"},
		"image: is a volume that a VM":     {"image": "remuda-be27bcee-7eeeb7fc-8dc0-e4ad-79b4-0921d81bdc79.root"},
		"copy it under another name":       {"image": "/pool/remuda.shop.db.db-0@1.data.qcow2"},
		"user_data: must be the text":      {"user_data": "user-data.yaml"},
		"cmdline: needs a kernel":          {"cmdline": "quiet"},
		"initrd: needs a kernel":           {"initrd": "i"},
		"disk_gb: needs an image":          {"image": "", "kernel": "k", "disk_gb": 5},
		"disk_gb: must be from":            {"disk_gb": 1 << 40},
		"cpus: must be from 1":             {"cpus": 0},
		"memory_mb: must be from 32":       {"memory_mb": 2},
		"bridge: cannot be set":            {"bridge": "br0", "network": "n"},
		"bridge: must be the name":         {"bridge": "br0 up"},
		"address_from: cannot be lease":    {"bridge": "br0", "address_from": "lease"},
		"address_from: must be one of":     {"address_from": "arp"},
		"address: must be an IPv4":         {"address": "10.0.0.5/24"},
		"mac: must be a unicast":           {"bridge": "br0", "mac": "01:00:5e:00:00:01"},
		"mac: needs a bridge":              {"mac": "52:54:00:00:00:01"},
		"user_data: is over":               {"user_data": strings.Repeat("x", 1<<20+1)},
		"network_config: is over":          {"network_config": strings.Repeat("x", 1<<20+1)},
		"shutdown_timeout: must be":        {"shutdown_timeout": "1h"},
		"disks: may be at most":            {"disks": slices.Repeat([]values{disk}, 17)},
		"disks.0.name: must be up to":      {"disks": []values{{"name": "../x", "size_gb": 1}}},
		"disks.0.name: must not start":     {"disks": []values{{"name": "remuda-seed", "size_gb": 1}}},
		"disks.1.name: is that of an earl": {"disks": []values{disk, disk}},
		"disks.0.size_gb: must be from 1":  {"disks": []values{{"name": "data", "size_gb": 0}}},
	} {
		err := validate(bad, "db-0")
		assert.ErrorContains(t, err, want)
		assert.Equal(t, sdk.Invalid, sdk.ClassOf(err), want)
	}
	err := validate(values{"bridge": "br0", "mac": "52:54:00:00:00:01", "address": "10.0.0.5", "disks": []values{disk}}, "")
	for _, field := range []string{"mac", "address", "disks"} {
		assert.ErrorContains(t, err, field+": cannot be shared")
	}
}

func TestURIsAreCheckedOffline(t *testing.T) {
	for _, good := range []string{
		"qemu:///system", "qemu+unix:///session?socket=/run/s", "qemu://host/system", "qemu+tls://[::1]:1/system?pkipath=/pki",
		"qemu+ssh://me@host:22/session?keyfile=/k&known_hosts=/h", "qemu+ssh://me%40corp@kvm_1.example/system",
	} {
		assert.NoError(t, decode[Settings](t, values{"uri": good}).Validate(), good)
	}
	for bad, want := range map[string]string{
		"":                                  "must start with",
		"xen:///system":                     "must start with",
		"qemu+tcp://host/system":            "must start with",
		"qemu://system":                     "must have the path",
		"qemu+ssh://host/system;reboot":     "must have the path",
		"qemu+ssh:///system":                "needs a host",
		"qemu+ssh://-oProxyCommand/system":  "needs a host",
		"qemu+ssh://$(id)/system":           "may have only",
		"qemu+ssh://a%3Bid@host/system":     "may have only",
		"qemu+unix://host/system":           "cannot have a host",
		"qemu:///session":                   "needs the session's socket",
		"qemu+ssh://me:hunter2@host/system": "must not hold a password",
		"qemu+ssh://me:hunter2@ho st/":      "is not a URI",
		"qemu://host/system?no_verify=1":    "takes only pkipath",
		"qemu:///system?socket=a;b":         "cannot be read",
		"qemu+ssh://host/system?keyfile=k":  "absolute path for keyfile",
	} {
		err := decode[Settings](t, values{"uri": bad}).Validate()
		require.ErrorContains(t, err, want, bad)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
