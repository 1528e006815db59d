# What `make demo-vm` runs: five tiny virtual machines, in two groups. Their guest runs its user data as
# a script, and then serves /www.

cluster "demo" {}

variable "release" {
  description = "Apply another value to watch a rollout."
  default     = "1"
}

instance "libvirt" "local" {}

# A scaler: any two will do, at whatever addresses DHCP gives them.
group "web" {
  provider = instance.libvirt.local
  size     = 2

  template {
    kernel    = "vmlinuz"
    initrd    = "initrd"
    cmdline   = "console=ttyS0 quiet"
    memory_mb = 160
    user_data = "echo $(hostname), release ${var.release} >/www/index.html"
  }

  health {
    http     = "/"
    port     = 80
    interval = "1s"
    failures = 10
  }
}

# A quorum: each member keeps its address, and counts its boots on its disk.
group "db" {
  provider = instance.libvirt.local
  members  = { for i in range(3) : "db-${i}" => "192.168.122.${10 + i}" }

  template {
    kernel    = "vmlinuz"
    initrd    = "initrd"
    cmdline   = "console=ttyS0 quiet"
    memory_mb = 160
    address   = each.value

    disks {
      name    = "data"
      size_gb = 1
    }

    user_data = <<-EOT
      disk=/dev/disk/by-id/virtio-data
      boots=$(($(head -c 8 $disk | tr -d '\0') + 1))
      echo $boots | dd of=$disk conv=fsync 2>/dev/null
      echo $(hostname), release ${var.release}, boot $boots >/www/index.html
    EOT
  }

  health {
    http     = "/"
    port     = 80
    interval = "1s"
    failures = 10
  }
}
