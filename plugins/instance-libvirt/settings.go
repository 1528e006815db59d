package libvirt

import (
	"errors"

	"github.com/remuda/remuda/sdk"
)

// Settings name one host, and say how full it may get.
type Settings struct {
	URI           string `remuda:"uri" default:"qemu:///system" doc:"The host, such as qemu+ssh://user@host/system or qemu+tls://host/system."`
	Pool          string `remuda:"pool" default:"default" doc:"The storage pool for the VMs' volumes, of type dir, fs or netfs. With the host's name, it is the provider's scope."`
	Accelerator   string `remuda:"accelerator" default:"auto" doc:"kvm, or tcg for emulation. auto is KVM if the host offers it and its processor can virtualise."`
	MaxMemoryMB   int    `remuda:"max_memory_mb" doc:"The most memory, in MiB, that the host's running domains may have in all, whoever made them. By default, nine tenths of the host's."`
	MinFreeDiskMB int    `remuda:"min_free_disk_mb" default:"1024" doc:"No VM is launched while the pool has fewer MiB free."`
	ConsoleLog    bool   `remuda:"console_log" default:"true" doc:"Keeps each new VM's serial console in the pool, for remuda logs."`
}

// Validate checks the settings offline.
func (s Settings) Validate() error {
	var problems []error
	if _, err := parseURI(s.URI); err != nil {
		problems = append(problems, sdk.FieldErrorf("uri", "%w", err))
	}
	if s.Pool == "" {
		problems = append(problems, sdk.FieldErrorf("pool", "must name a storage pool"))
	}
	return errors.Join(append(problems,
		checkChoice("accelerator", s.Accelerator, "auto", "kvm", "tcg"),
		checkRange("max_memory_mb", s.MaxMemoryMB, 0, maxMemoryMB),
		checkRange("min_free_disk_mb", s.MinFreeDiskMB, 0, maxDiskGB<<10),
	)...)
}
