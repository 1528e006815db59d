# Three etcd members, one in each zone. Each keeps its address and its data disk when it is replaced.
#
# It runs on the default network, and creates the disks. Reserve each member's address first:
#
#   gcloud compute addresses create etcd-0 --region us-central1 --subnet default --addresses 10.128.0.10
#
# Run the core on the same network, where it can reach the VMs for their health checks:
#
#   remuda run examples/hcl/gce-quorum --var project=PROJECT

variable "project" {
  default = "my-project"
}

locals {
  members = {
    etcd-0 = { zone = "us-central1-a", address = "10.128.0.10" }
    etcd-1 = { zone = "us-central1-b", address = "10.128.0.11" }
    etcd-2 = { zone = "us-central1-c", address = "10.128.0.12" }
  }
  peers = join(",", [for name, member in local.members : "${name}=http://${member.address}:2380"])
}

cluster "shop" {}

instance "gce" "main" {
  project = var.project
  zones   = [for member in local.members : member.zone]
}

group "etcd" {
  provider = instance.gce.main
  members  = local.members

  template {
    zone         = each.value.zone
    machine_type = "e2-medium"
    image_family = "debian-cloud/debian-12"
    subnetwork   = "default"
    network_ip   = each.value.address
    external_ip  = true # to fetch packages; leave it out if the network has Cloud NAT

    disks {
      source      = each.key
      device_name = "data"
      size        = 20
      type        = "pd-ssd"
    }

    startup_script = templatefile("startup.sh.tpl", {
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
