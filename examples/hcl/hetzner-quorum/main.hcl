# Three etcd members, one in each location. Each keeps its address and its volume when it is replaced.
#
# Make what it refers to first, with a volume for each member in its location:
#
#   hcloud ssh-key create --name ops --public-key-from-file ~/.ssh/id_ed25519.pub
#   hcloud firewall create --name closed
#   hcloud network create --name shop --ip-range 10.0.0.0/16
#   hcloud network add-subnet shop --type cloud --network-zone eu-central --ip-range 10.0.1.0/24
#   hcloud volume create --name etcd-0 --location fsn1 --size 10 --format ext4
#
# Run the core on the same network, where it can reach the servers for their health checks:
#
#   HCLOUD_TOKEN=... remuda run examples/hcl/hetzner-quorum

locals {
  # Hetzner cannot reserve an address, so keep these far from those that it hands out.
  members = {
    etcd-0 = { location = "fsn1", address = "10.0.1.250" }
    etcd-1 = { location = "nbg1", address = "10.0.1.251" }
    etcd-2 = { location = "hel1", address = "10.0.1.252" }
  }
  peers = join(",", [for name, member in local.members : "${name}=http://${member.address}:2380"])
}

cluster "shop" {}

instance "hetzner" "main" {}

group "etcd" {
  provider = instance.hetzner.main
  members  = local.members

  template {
    server_type = "cx23"
    image       = "debian-12"
    location    = each.value.location
    ssh_keys    = ["ops"]
    firewalls   = ["closed"]
    networks    = ["shop"]
    private_ip  = each.value.address
    volumes     = [each.key]

    user_data = templatefile("boot.sh.tftpl", {
      name    = each.key
      address = each.value.address
      peers   = local.peers
    })
  }

  health {
    http  = "/health"
    port  = 2379
    grace = "5m"
  }

  update {
    min_healthy_time = "30s"
    deadline         = "10m"
  }
}
