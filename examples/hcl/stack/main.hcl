# A store, a web tier and a balancer, for two environments. README.md says how to run it.

variable "env" {
  description = "Which environment: staging or production."
}

variable "release" {
  description = "Changing it rolls every tier."
  default     = "1"
}

locals {
  env = {
    staging    = { servers = 2, balancers = 1, dns = "127.0.0.1:8601", store_port = 12479 }
    production = { servers = 3, balancers = 2, dns = "127.0.0.1:8602", store_port = 12579 }
  }[var.env]

  members = { for i in range(3) : "etcd-${i}" => {
    port       = local.env.store_port + 2 * i
    client_url = "http://127.0.0.1:${local.env.store_port + 2 * i}"
    peer_url   = "http://127.0.0.1:${local.env.store_port + 2 * i + 1}"
  } }
}

# With a name, one environment's variables are refused by the other's core.
cluster "shop" {
  name = "shop-${var.env}"
}

discovery {
  dns = local.env.dns
}

instance "process" "local" {
  dir = "run/${var.env}"
}

group "db" {
  provider = instance.process.local
  members  = local.members

  template {
    port = each.value.port
    env  = { RELEASE = var.release }

    command = [
      "etcd",
      "--name", each.key,
      "--data-dir", "$(REMUDA_INSTANCE_DIR)/data",
      "--initial-cluster", join(",", [for name, member in local.members : "${name}=${member.peer_url}"]),
      "--listen-client-urls", each.value.client_url,
      "--advertise-client-urls", each.value.client_url,
      "--listen-peer-urls", each.value.peer_url,
      "--initial-advertise-peer-urls", each.value.peer_url,
    ]
  }

  health {
    http     = "/livez"
    interval = "1s"
    timeout  = "3s"
    failures = 5
    grace    = "1m"
  }

  check "ready" {
    http     = "/readyz"
    interval = "1s"
    timeout  = "3s"
  }
}

group "web" {
  provider   = instance.process.local
  size       = local.env.servers
  drain_time = "5s"

  template {
    env = { VERSION = var.release }

    command = [
      "remuda-hello",
      "--listen", "$(REMUDA_ADDRESS):$(REMUDA_PORT)",
      # This reference is what makes the group wait for the store.
      "--store", join(",", [for member in group.db.members : member.client_url]),
    ]
  }

  health {
    http     = "/healthz"
    interval = "1s"
    timeout  = "3s"
    failures = 5
  }

  # HAProxy drops a server at once and takes a second to add one, so the servers must not all change together.
  update {
    max_surge = 1
  }
}

group "lb" {
  provider   = instance.process.local
  size       = local.env.balancers
  drain_time = "5s"

  template {
    command = ["haproxy", "-db", "-f", "haproxy.cfg"]

    env = {
      SERVERS  = "_http._tcp.${group.web.dns}"
      RESOLVER = local.env.dns
      RELEASE  = var.release
      CONFIG   = filesha256("haproxy.cfg") # so that an edit rolls the balancers
    }
  }

  health {
    http     = "/alive"
    interval = "1s"
    timeout  = "3s"
    failures = 5
  }

  # This goes through to a server, so a balancer takes no traffic until it has found one.
  check "ready" {
    http     = "/healthz"
    interval = "1s"
    timeout  = "3s"
  }

  update {
    max_surge = "100%"
  }
}
