# A real etcd cluster on this machine. Each member keeps its ports and its data when it is replaced.
# README.md says how to run it.

variable "members" {
  description = "How many members. They join and retire one at a time."
  type        = number
  default     = 3

  validation {
    condition     = contains(range(3, 10), var.members)
    error_message = "The cluster has from 3 to 9 members."
  }
}

variable "base_port" {
  description = "The first of two ports for each member. Choose it once: etcd remembers its peers' ports."
  type        = number
  default     = 12379
}

variable "quota_mb" {
  description = "The most that the database may hold. Changing it rolls the members one by one."
  type        = number
  default     = 256
}

locals {
  founders = 3

  all = [for i in range(var.members) : {
    name       = "etcd-${i}"
    founder    = i < local.founders
    port       = var.base_port + 2 * i
    client_url = "http://127.0.0.1:${var.base_port + 2 * i}"
    peer_url   = "http://127.0.0.1:${var.base_port + 2 * i + 1}"
  }]

  founder_urls  = join(" ", slice(local.all[*].client_url, 0, local.founders))
  founder_peers = join(",", [for member in slice(local.all, 0, local.founders) : "${member.name}=${member.peer_url}"])
}

cluster "storage" {}

instance "process" "local" {
  dir = "run"
}

group "etcd" {
  provider = instance.process.local
  members  = { for member in local.all : member.name => member }

  template {
    port = each.value.port

    # The founders know each other from the start, and the others ask them who the members are.
    # So no template names a later member, and resizing rolls nobody.
    command = concat(
      each.value.founder
      ? ["etcd", "--initial-cluster", local.founder_peers]
      : ["./member.sh", "start", each.value.peer_url, local.founder_urls, "etcd"],
      [
        "--name", each.key,
        "--data-dir", "$(REMUDA_INSTANCE_DIR)/data",
        "--listen-client-urls", each.value.client_url,
        "--advertise-client-urls", each.value.client_url,
        "--listen-peer-urls", each.value.peer_url,
        "--initial-advertise-peer-urls", each.value.peer_url,
        "--quota-backend-bytes", var.quota_mb * 1024 * 1024,
        "--election-timeout", 5000, # so that a busy machine causes no election
      ],
    )
  }

  # A member that has lost touch with the others needs no repair, so this asks only about the process.
  health {
    http     = "/livez"
    interval = "1s"
    timeout  = "3s"
    failures = 5
    grace    = "1m"
  }

  # /readyz makes a read through the leader, so a member that passes has caught up with a majority.
  check "ready" {
    http     = "/readyz"
    interval = "1s"
    timeout  = "3s"
  }

  check "leader" {
    command  = ["./leader.sh", "check"]
    interval = "2s"
  }

  update {
    min_healthy_time = "2s"
    deadline         = "2m"
  }

  hook "handover" {
    command = ["./leader.sh", "move"]
  }

  # A new member starts as a learner, which has no vote, so one that fails to start cannot cost the majority.
  # etcd admits one learner at a time, even if all are launched together.
  dynamic "hook" {
    for_each = each.value.founder ? {} : { before_create = "add", after_healthy = "promote", before_destroy = "remove" }
    labels   = [hook.key]

    content {
      command = ["./member.sh", hook.value, each.value.peer_url, local.founder_urls]
    }
  }
}
