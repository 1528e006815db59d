# Four web servers, spread over two hosts. When one host is full, the other takes its share.
#
# Each host needs a bridge br0 on a network with DHCP, and in its pool "default" a cloud image that has
# qemu-guest-agent, which tells each VM's address:
#
#   virt-customize -a debian-12.qcow2 --install qemu-guest-agent
#   scp debian-12.qcow2 root@kvm-a:/var/lib/libvirt/images/
#
# Run the core on the same network, as a user who can log in to both hosts with a key:
#
#   remuda run examples/hcl/libvirt-scaler

cluster "shop" {}

instance "libvirt" "a" {
  uri = "qemu+ssh://root@kvm-a/system"
}

instance "libvirt" "b" {
  uri = "qemu+ssh://root@kvm-b/system"
}

group "web" {
  size = 4

  placement "a" {
    provider = instance.libvirt.a
    template {
      image     = "debian-12.qcow2"
      bridge    = "br0"
      user_data = file("user-data.yaml")
    }
  }

  placement "b" {
    provider = instance.libvirt.b
    template {
      image     = "debian-12.qcow2"
      bridge    = "br0"
      user_data = file("user-data.yaml")
    }
  }

  health {
    http  = "/"
    port  = 80
    grace = "10m"
  }
}
