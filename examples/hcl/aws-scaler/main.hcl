# A web tier behind a load balancer. It runs on spot capacity in two zones, takes on-demand
# instances when spot runs out, and moves back when it can.
#
# Replace the defaults with your own IDs, then: remuda run examples/hcl/aws-scaler

variable "region" {
  default = "eu-west-1"
}

variable "ami_parameter" {
  description = "Names Amazon Linux 2023 for arm64. An apply after a new release rolls the group."
  default     = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-arm64"
}

variable "subnets" {
  default = {
    a = "subnet-0123456789abcdef0"
    b = "subnet-0123456789abcdef1"
  }
}

variable "security_group" {
  description = "Lets the load balancer reach port 80."
  default     = "sg-0123456789abcdef0"
}

variable "target_group" {
  default = "arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/web/0123456789abcdef"
}

variable "notice_queue" {
  description = "Brings spot warnings and rebalance advice from EventBridge; see docs/plugins/instance-aws.md."
  default     = "https://sqs.eu-west-1.amazonaws.com/123456789012/remuda-shop"
}

cluster "shop" {}

instance "aws" "main" {
  region           = var.region
  notice_queue_url = var.notice_queue
}

group "web" {
  provider = instance.aws.main
  size     = 6

  template {
    ami_parameter      = var.ami_parameter
    instance_types     = ["m7g.large", "m6g.large", "c7g.xlarge"]
    security_group_ids = [var.security_group]
    tags               = { team = "shop" }

    user_data = <<-SCRIPT
      #!/bin/sh
      dnf install -y nginx
      systemctl enable --now nginx
    SCRIPT

    target_groups {
      arn               = var.target_group
      replace_unhealthy = true
    }

    root_volume {
      volume_size = 20
      volume_type = "gp3"
      encrypted   = true
    }
  }

  dynamic "placement" {
    for_each = var.subnets
    labels   = ["spot-${placement.key}"]
    content {
      template {
        subnet_id = placement.value
        spot      = true
      }
    }
  }

  dynamic "placement" {
    for_each = var.subnets
    labels   = ["on-demand-${placement.key}"]
    content {
      priority = 1
      template {
        subnet_id = placement.value
      }
    }
  }

  rebalance_after = "30m"

  update {
    max_surge   = 2
    deadline    = "10m"
    auto_revert = true
  }
}
