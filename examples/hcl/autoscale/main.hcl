# Servers that follow the load. The largest demand of any metric sets the size.
#
#   bin/remuda run examples/hcl/autoscale
#
# In another terminal, pretend that jobs are waiting, and then that they are done:
#
#   echo 40 > examples/hcl/autoscale/run/backlog && bin/remuda status web --watch
#   echo 0 > examples/hcl/autoscale/run/backlog && bin/remuda status web --watch
#
# To follow real requests too, start Prometheus as prometheus.yml describes, and:
#
#   bin/remuda apply examples/hcl/autoscale --var prometheus=http://127.0.0.1:9090
#
# When you are done: bin/remuda destroy web --wait

variable "prometheus" {
  description = "The URL of a Prometheus that scrapes the servers, if there is one."
  default     = ""
}

cluster "elastic" {}

instance "process" "local" {
  dir = "run"
}

group "web" {
  provider = instance.process.local

  template {
    command = ["remuda-hello", "--listen", "$(REMUDA_ADDRESS):$(REMUDA_PORT)"]
  }

  health {
    http     = "/healthz"
    interval = "1s"
  }

  autoscale {
    min = 1
    max = 5

    # The group grows at the first sample that asks for it, and shrinks once demand has stayed lower this long.
    # Both are short, so that there is something to see.
    interval       = "1s"
    scale_in_after = "10s"

    # Any command that prints a number is a metric. If it fails, the size holds and `remuda status` warns.
    metric "backlog" {
      command      = ["sh", "-c", "if [ -e run/backlog ]; then cat run/backlog; else echo 0; fi"]
      per_instance = 10
    }

    dynamic "metric" {
      for_each = var.prometheus == "" ? [] : [var.prometheus]
      labels   = ["requests"]

      content {
        prometheus   = metric.value
        query        = "sum(rate(hello_requests_total[10s]))"
        per_instance = 5 # requests a second
      }
    }
  }
}
