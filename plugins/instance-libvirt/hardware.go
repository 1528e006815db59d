package libvirt

import (
	"cmp"
	"fmt"
	"slices"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda/remuda/sdk"
)

const x86 = "x86_64"

// hardware is what the host offers its guests.
type hardware struct {
	arch string
	// domainType is "kvm", or "qemu" for emulation.
	domainType string
	memoryMB   int
}

func (h *host) readHardware(accelerator string) (hardware, error) {
	text, err := h.ConnectGetCapabilities()
	if err != nil {
		return hardware{}, err
	}
	var caps libvirtxml.Caps
	if err := caps.Unmarshal(text); err != nil || caps.Host.CPU == nil {
		return hardware{}, fmt.Errorf("the host's capabilities describe no processor: %w", err)
	}
	_, memoryKB, _, _, _, _, _, _, err := h.NodeGetInfo()
	if err != nil {
		return hardware{}, err
	}
	kvm := accelerator == "kvm"
	if accelerator == "auto" {
		if kvm, err = kvmWorks(caps, h.features); err != nil {
			return hardware{}, err
		}
	}
	found := hardware{arch: caps.Host.CPU.Arch, domainType: "qemu", memoryMB: int(memoryKB >> 10)}
	if kvm {
		found.domainType = "kvm"
	}
	return found, nil
}

// kvmWorks does not take the host's word alone. Inside a VM, /dev/kvm can be there although the processor cannot
// virtualise, and guests then hang as they boot.
func kvmWorks(caps libvirtxml.Caps, features func(*libvirtxml.CapsHostCPU) ([]string, error)) (bool, error) {
	cpu := caps.Host.CPU
	offered := slices.ContainsFunc(caps.Guests, func(guest libvirtxml.CapsGuest) bool {
		return guest.Arch.Name == cpu.Arch && slices.ContainsFunc(guest.Arch.Domains, func(d libvirtxml.CapsGuestDomain) bool { return d.Type == "kvm" })
	})
	if !offered || cpu.Arch != x86 {
		return offered, nil
	}
	has, err := features(cpu)
	return slices.Contains(has, "vmx") || slices.Contains(has, "svm"), err
}

// features includes those that the capabilities leave to the name of the model.
func (h *host) features(cpu *libvirtxml.CapsHostCPU) (names []string, err error) {
	text, err := cpu.Marshal()
	if err != nil {
		return nil, err
	}
	if text, err = h.ConnectBaselineCPU([]string{text}, virt.ConnectBaselineCPUExpandFeatures); err != nil {
		return nil, fmt.Errorf("reading the processor's features, which setting accelerator would spare: %w", err)
	}
	var expanded libvirtxml.DomainCPU
	err = expanded.Unmarshal(text)
	for _, feature := range expanded.Features {
		if feature.Policy != "disable" {
			names = append(names, feature.Name)
		}
	}
	return names, err
}

// checkMemory refuses a VM that the host has no memory for. Free memory would be no guide, since guests take
// theirs only as they come to use it.
func (p *provider) checkMemory(others []*domain, wantedMB int) error {
	limit, used := cmp.Or(p.settings.MaxMemoryMB, p.hardware.memoryMB*9/10), 0
	for _, d := range others {
		if d.active() || d.Launching != nil {
			used += d.memoryMB()
		}
	}
	if used+wantedMB > limit {
		return sdk.Errorf(sdk.NoCapacity, "the host's domains have %d MiB of memory, and %d more would pass max_memory_mb, which is %d", used, wantedMB, limit)
	}
	return nil
}
