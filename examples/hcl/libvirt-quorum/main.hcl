# Three members on this host. Each keeps its address and its data disk when it is replaced, and serves the
# list of the VMs that have had that disk.
#
# It needs libvirt's network "default", and in the pool "default" a cloud image, such as Debian's genericcloud:
#
#   sudo cp debian-12-genericcloud-amd64.qcow2 /var/lib/libvirt/images/debian-12.qcow2
#
# Run the core as a member of the group libvirt:
#
#   remuda run examples/hcl/libvirt-quorum

cluster "shop" {}

instance "libvirt" "local" {
  uri  = "qemu:///system"
  pool = "default"
}

group "db" {
  provider = instance.libvirt.local
  members  = { for i in range(3) : "db-${i}" => "192.168.122.${10 + i}" }

  template {
    image     = "debian-12.qcow2"
    disk_gb   = 10
    memory_mb = 1024
    address   = each.value
    user_data = file("user-data.yaml")

    disks {
      name    = "data"
      size_gb = 5
    }
  }

  health {
    http  = "/"
    port  = 80
    grace = "10m"
  }
}
