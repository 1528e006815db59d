# Three etcd members, one to a zone. Each keeps its address and its data disk when it is replaced.
#
# Create the volumes, replace the defaults with your own IDs, then: remuda run examples/hcl/aws-quorum

variable "region" {
  default = "eu-west-1"
}

variable "ami" {
  description = "An arm64 image with systemd, and etcd in /usr/local/bin. Changing it rolls the members one by one."
  default     = "ami-0123456789abcdef0"
}

variable "security_group" {
  description = "Opens 2380 between the members, and 2379 to their clients and the core only: this example has no TLS."
  default     = "sg-0123456789abcdef0"
}

variable "members" {
  default = {
    etcd-0 = { subnet = "subnet-0123456789abcdef0", ip = "10.0.0.10", volume = "vol-0123456789abcdef0" }
    etcd-1 = { subnet = "subnet-0123456789abcdef1", ip = "10.0.1.10", volume = "vol-0123456789abcdef1" }
    etcd-2 = { subnet = "subnet-0123456789abcdef2", ip = "10.0.2.10", volume = "vol-0123456789abcdef2" }
  }
}

cluster "storage" {}

instance "aws" "main" {
  region = var.region
}

group "etcd" {
  provider = instance.aws.main
  members  = var.members

  template {
    ami                = var.ami
    instance_type      = "m7g.large"
    security_group_ids = [var.security_group]
    subnet_id          = each.value.subnet
    private_ip         = each.value.ip

    volumes {
      volume_id   = each.value.volume
      device_name = "/dev/sdf"
    }

    user_data = templatefile("boot.sh.tftpl", {
      name   = each.key
      ip     = each.value.ip
      serial = replace(each.value.volume, "-", "")
      peers  = join(",", [for name, member in var.members : "${name}=http://${member.ip}:2380"])
    })
  }

  health {
    http  = "/health"
    port  = 2379
    grace = "5m"
  }

  update {
    min_healthy_time = "1m"
    deadline         = "15m"
  }
}
