# A real etcd cluster on this machine. Each member keeps its ports and its data when it is replaced.
# Its hooks need curl.
#
#   make local bin/etcd
#   bin/remuda run examples/hcl/etcd
#
# In another terminal, write a key, roll a flag through the members, then grow and shrink the cluster:
#
#   curl http://127.0.0.1:12379/v3/kv/put -d '{"key": "aGVsbG8=", "value": "d29ybGQ="}'
#   bin/remuda apply examples/hcl/etcd --wait --var quota_mb=512
#   bin/remuda apply examples/hcl/etcd --wait --var quota_mb=512 --var members=5
#   bin/remuda apply examples/hcl/etcd --wait --var quota_mb=512 --var members=3
#   bin/remuda destroy etcd --wait
#
# Let a shrink finish before you grow again. A member's --initial-cluster names only the founders and the members up
# to itself, and etcd refuses one whose list differs from the cluster's. etcd-3 retires before etcd-4, so it cannot
# rejoin while etcd-4 remains. Nor can a member whose retirement is called off after its hook has run. If that
# happens, shrink to three members, wait, and grow again.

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
    index      = i
    port       = var.base_port + 2 * i
    client_url = "http://127.0.0.1:${var.base_port + 2 * i}"
    peer_url   = "http://127.0.0.1:${var.base_port + 2 * i + 1}"
  }]

  founder_urls = slice(local.all[*].client_url, 0, local.founders)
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

    command = [
      "etcd",
      "--name", each.key,
      "--data-dir", "$(REMUDA_INSTANCE_DIR)/data",
      "--listen-client-urls", each.value.client_url,
      "--advertise-client-urls", each.value.client_url,
      "--listen-peer-urls", each.value.peer_url,
      "--initial-advertise-peer-urls", each.value.peer_url,
      "--quota-backend-bytes", var.quota_mb * 1024 * 1024,

      # These two describe the cluster on the day that this member first starts; after that, etcd goes by
      # its data. They name no later member, so adding one changes no template and rolls nobody.
      "--initial-cluster-state", each.value.index < local.founders ? "new" : "existing",
      "--initial-cluster", join(",", [
        for peer in local.all : "${peer.name}=${peer.peer_url}"
        if peer.index < local.founders || peer.index <= each.value.index
      ]),
    ]
  }

  # /health makes a read through the cluster's leader, so a member that passes is part of a majority.
  health {
    http     = "/health"
    interval = "1s"
    timeout  = "3s"
    failures = 5
    grace    = "1m"
  }

  update {
    min_healthy_time = "2s"
    deadline         = "2m"
  }

  # A new member starts as a learner, which has no vote, so one that fails to start cannot cost the majority.
  # Its predecessor introduces it, which keeps the order even if all are launched together.
  dynamic "hook" {
    for_each = each.value.index < local.founders ? [] : [local.all[each.value.index - 1]]
    labels   = ["before_create"]

    content {
      command = ["./member.sh", "add", each.value.peer_url, hook.value.client_url]
    }
  }

  hook "after_healthy" {
    command = concat(["./member.sh", "promote", each.value.peer_url], local.founder_urls)
  }

  hook "before_destroy" {
    command = concat(["./member.sh", "remove", each.value.peer_url], local.founder_urls)
  }
}
