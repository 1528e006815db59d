# A web tier that HAProxy finds through DNS, and whose releases Prometheus judges. README.md says how to run it.

variable "version" {
  description = "What the servers say that they are. Changing it replaces them."
  default     = "1"
}

variable "fail_percent" {
  description = "How many requests in 100 the servers fail, while they still pass their health check."
  default     = "0"
}

cluster "shop" {}

discovery {
  dns = "127.0.0.1:8600"
}

instance "process" "local" {
  dir = "run"
}

group "web" {
  provider = instance.process.local
  size     = 4

  # A server serves on for this long after it has left DNS, which HAProxy reads every second.
  drain_time = "5s"

  template {
    command = ["remuda-hello", "--listen", "$(REMUDA_ADDRESS):$(REMUDA_PORT)", "--fail-percent", var.fail_percent]
    env     = { VERSION = var.version }
  }

  health {
    http     = "/healthz"
    interval = "1s"
  }

  update {
    max_surge = 2
    waves     = [1, "50%"]
    bake_time = "15s"

    # The share of the new revision's requests that fail. Under 20 requests it gives no data, and the wave waits.
    gate "errors" {
      prometheus = "http://127.0.0.1:9190"
      query      = <<-EOT
        sum(increase(hello_failures_total{remuda_revision="$(REMUDA_REVISION)"}[1m]))
        / (sum(increase(hello_requests_total{remuda_revision="$(REMUDA_REVISION)"}[1m])) >= 20)
      EOT
      max        = 0.05
      interval   = "1s"
    }
  }
}
