# A web tier spread over two locations, behind a load balancer.
#
# Make what it refers to first:
#
#   hcloud ssh-key create --name ops --public-key-from-file ~/.ssh/id_ed25519.pub
#   hcloud firewall create --name closed
#   hcloud network create --name shop --ip-range 10.0.0.0/16
#   hcloud network add-subnet shop --type cloud --network-zone eu-central --ip-range 10.0.1.0/24
#   hcloud load-balancer create --name web --type lb11 --location fsn1
#   hcloud load-balancer attach-to-network web --network shop
#   hcloud load-balancer add-service web --protocol http --listen-port 80 --destination-port 80
#
# Run the core on the same network, where it can reach the servers for their health checks:
#
#   HCLOUD_TOKEN=... remuda run examples/hcl/hetzner-scaler

cluster "shop" {}

instance "hetzner" "main" {}

group "web" {
  provider = instance.hetzner.main
  size     = 4

  template {
    server_type    = "cx23"
    image          = "debian-12"
    ssh_keys       = ["ops"]
    networks       = ["shop"]
    load_balancers = ["web"]
    labels         = { team = "shop" }

    # A firewall with no rules lets nothing in from the internet. The load balancer comes by the network.
    firewalls = ["closed"]

    user_data = <<-EOT
      #cloud-config
      packages: [nginx]
    EOT
  }

  # When one location runs out of stock, the other takes its share.
  placement "falkenstein" {
    template { location = "fsn1" }
  }
  placement "nuremberg" {
    template { location = "nbg1" }
  }

  health {
    http  = "/"
    port  = 80
    grace = "5m"
  }

  update {
    max_surge = 2
    deadline  = "10m"
  }
}
