# Every block of the language.
cluster "demo" {}

variable "version" {
  default = "1"
}

variable "token" {
  sensitive = true
  default   = "t0ps3cret"
}

locals {
  zones = ["a", "b"]
}

instance "fake" "lab" {
  dir           = "run"
  poll_interval = "1s"

  plugin {
    path = "bin/fake"
    env  = { LOG = "debug" }
  }
}

instance "fake" "other" {
  dir = "/srv/other"
}

elector "etcd" {
  endpoints = ["127.0.0.1:2379"]
}

state "gossip" {}

registry "legacy" {
  provider = instance.fake.lab
  match    = "^old-"

  resources {
    cpus      = 2
    memory_mb = 4096
  }
}

discovery {
  dns = "127.0.0.1:8600"
}

group "db" {
  provider = instance.fake.lab
  members  = { db-1 = { port = 7101 }, db-0 = { port = 7100 } }
  max_age  = "720h"

  template {
    image = "db"
    env   = { NAME = each.key, TOKEN = "Bearer ${var.token}" }
    port  = each.value.port
  }

  health {
    https = "/health"
    port  = each.value.port + 1000

    tls {
      server_name = each.key
    }
  }

  hook "before_destroy" {
    command    = ["./leave.sh", each.key]
    timeout    = "2m"
    on_failure = "continue"
  }

  hook "before_create" {
    command = ["./join.sh"]
  }

  maintenance {
    cron     = "0 2 * * 0"
    duration = "4h"
    timezone = "Europe/Berlin"
  }
}

group "web" {
  provider = instance.fake.lab
  size     = 3

  template {
    image   = "web:${var.version}"
    timeout = "90s"
    script  = <<-EOT
      #!/bin/sh
      echo grüß
    EOT
  }

  health {
    http     = "/healthz"
    interval = "1s"
    timeout  = "2s"
    failures = 4
    grace    = "30s"
  }

  update {
    max_surge        = 1
    max_unavailable  = "10%"
    canary           = 1
    auto_promote     = true
    min_healthy_time = "2s"
    deadline         = "5m"
    auto_revert      = false
    ignore_changes   = [image, "env.VERSION"]
  }

  repair {
    max_unhealthy = "30%"
  }
}

group "workers" {
  provider        = instance.fake.lab
  rebalance_after = "1h"

  template {
    image = "v1"
  }

  dynamic "placement" {
    for_each = local.zones
    labels   = [placement.value]

    content {
      template {
        zone = placement.value
      }
    }
  }

  placement "overflow" {
    priority = 1
    provider = instance.fake.other

    template {
      image = "v2"
    }
  }

  autoscale {
    min = 2
    max = 50

    metric "queue" {
      prometheus   = "http://127.0.0.1:9090"
      query        = "sum(jobs_waiting)"
      per_instance = 10
    }

    metric "cpu" {
      command = ["./cpu.sh"]
      target  = 0.6
    }

    schedule "weekdays" {
      cron     = "0 8 * * 1-5"
      duration = "10h"
      min      = 10
    }
  }
}
