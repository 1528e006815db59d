# A web tier spread over two zones, behind a load balancer.
#
# It needs a backend service named "web", a firewall rule that lets its health checks reach the tag http-server,
# and in each zone an unmanaged instance group named "web" that is a backend of that service:
#
#   gcloud compute instance-groups unmanaged create web --zone us-central1-a
#   gcloud compute instance-groups unmanaged create web --zone us-central1-b
#
# Run the core on the same network, where it can reach the VMs for their health checks:
#
#   remuda run examples/hcl/gce-scaler --var project=PROJECT

variable "project" {
  default = "my-project"
}

locals {
  zones = ["us-central1-a", "us-central1-b"]
}

cluster "shop" {}

instance "gce" "main" {
  project = var.project
  zones   = local.zones
}

group "web" {
  provider = instance.gce.main
  size     = 4

  template {
    machine_types = ["e2-small", "e2-medium"]
    image_family  = "debian-cloud/debian-12"
    network_tags  = ["http-server"]
    labels        = { team = "shop" }
    external_ip   = true # to fetch packages; leave it out if the network has Cloud NAT

    instance_group   = "web"
    backend_services = ["web"]

    startup_script = <<-EOT
      #!/bin/sh
      apt-get update && apt-get install -y nginx
    EOT
  }

  # When one zone runs out of stock, the other takes its share.
  placement "a" {
    template { zone = local.zones[0] }
  }
  placement "b" {
    template { zone = local.zones[1] }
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
