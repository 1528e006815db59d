# PostgreSQL under Patroni on this machine: a primary and two replicas, which keep their data when they are replaced.
# README.md says how to run it.

variable "base_port" {
  description = "The first of eight ports: three for PostgreSQL, three for Patroni, and two for etcd."
  type        = number
  default     = 15432
}

variable "shared_buffers_mb" {
  description = "A setting that PostgreSQL reads only at start. Changing it rolls the members one by one."
  type        = number
  default     = 32
}

variable "bin_dir" {
  description = "Where PostgreSQL's programs are."
  type        = string
  default     = "/usr/lib/postgresql/15/bin"
}

locals {
  members = { for i in range(3) : "pg-${i}" => { port = var.base_port + i, api_port = var.base_port + 3 + i } }

  store_port = var.base_port + 6
  store_url  = "http://127.0.0.1:${local.store_port}"
  peer_url   = "http://127.0.0.1:${local.store_port + 1}"
}

cluster "database" {}

instance "process" "local" {
  dir = "run"
}

# Patroni keeps its leader lock here. One member is enough to try it; ../etcd shows a store that survives a failure.
group "store" {
  provider = instance.process.local
  members  = ["etcd"]

  template {
    port = local.store_port

    command = [
      "etcd",
      "--data-dir", "$(REMUDA_INSTANCE_DIR)/data",
      "--listen-client-urls", local.store_url,
      "--advertise-client-urls", local.store_url,
      "--listen-peer-urls", local.peer_url,
      "--initial-advertise-peer-urls", local.peer_url,
      "--initial-cluster", "default=${local.peer_url}",
    ]
  }

  health {
    http     = "/livez"
    interval = "2s"
  }
}

group "pg" {
  provider = instance.process.local
  members  = local.members

  template {
    port         = each.value.port
    command      = ["./start.sh", var.bin_dir]
    stop_timeout = "1m" # a SIGKILL would leave PostgreSQL running

    env = {
      PATRONI_CONFIGURATION = templatefile("patroni.yml.tftpl", {
        name              = each.key
        port              = each.value.port
        api_port          = each.value.api_port
        store_port        = local.store_port
        bin_dir           = var.bin_dir
        shared_buffers_mb = var.shared_buffers_mb
      })
    }
  }

  # Patroni restarts PostgreSQL by itself, so a member needs repair only if Patroni is stuck.
  health {
    http     = "/liveness"
    port     = each.value.api_port
    interval = "2s"
    failures = 10
  }

  # This passes on the primary, and on a replica that is at most this far behind it.
  check "ready" {
    http     = "/read-only?lag=1MB"
    port     = each.value.api_port
    interval = "1s"
  }

  check "leader" {
    http     = "/primary"
    port     = each.value.api_port
    interval = "1s"
  }

  hook "handover" {
    command = ["./switch-over.sh", "http://127.0.0.1:${each.value.api_port}"]
    timeout = "2m"
  }

  update {
    min_healthy_time = "2s"
  }
}
