# Workers spread over two zones of a simulated cloud. When those are full they overflow to a third zone,
# then to another cloud, and they move back when there is room again.
#
#   bin/remuda run examples/hcl/placement
#
# In another terminal, take the capacity away zone by zone, and watch where new workers go:
#
#   cloud="bin/remuda-instance-mock --dir examples/hcl/placement/run/main"
#   $cloud capacity a 2 && $cloud capacity b 2 && $cloud capacity c 1
#   bin/remuda scale workers 8 --wait && bin/remuda status workers
#
# Then give it back:
#
#   $cloud capacity a none && $cloud capacity b none
#   bin/remuda status workers --watch

variable "rebalance_after" {
  description = "How long a worker that overflowed is left where it is. The default would be 30 minutes."
  default     = "20s"
}

cluster "batch" {}

instance "mock" "main" {
  dir       = "run/main"
  boot_time = "500ms"
}

instance "mock" "other" {
  dir       = "run/other"
  boot_time = "500ms"
}

group "workers" {
  provider = instance.mock.main
  size     = 4

  template {
    image = "worker-v1"
    cpus  = 4
  }

  # Placements of one priority stay within one instance of each other. Their templates are laid over the group's.
  dynamic "placement" {
    for_each = ["a", "b"]
    labels   = [placement.value]

    content {
      template {
        zone = placement.value
      }
    }
  }

  # A higher number is used only while every lower one is out of capacity.
  placement "c" {
    priority = 1

    template {
      zone = "c"
    }
  }

  # With a provider of its own, a placement's template stands alone.
  placement "elsewhere" {
    priority = 2
    provider = instance.mock.other

    template {
      image = "worker-v1"
    }
  }

  rebalance_after = var.rebalance_after

  # Moving back is a replacement like any other: the new worker first, two at a time.
  update {
    max_surge = 2
  }
}
