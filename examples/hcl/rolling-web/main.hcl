# A web tier that changes version without dropping a request, and takes back a version that fails.
#
#   bin/remuda run examples/hcl/rolling-web
#
# In another terminal, keep asking whichever servers are in the pool:
#
#   while sleep 0.2; do curl "$(cat examples/hcl/rolling-web/run/pool/* | sort -R | head -n 1)"; done
#
# And in a third:
#
#   bin/remuda apply examples/hcl/rolling-web --wait --var version=2
#   bin/remuda apply examples/hcl/rolling-web --wait --var version=3 --var auto_promote=false
#   bin/remuda rollout promote web --wait
#   bin/remuda apply examples/hcl/rolling-web --wait --var version=4 --var broken=true
#   bin/remuda rollout history web
#   bin/remuda destroy web --wait

variable "version" {
  description = "What the servers say that they are. Changing it replaces them."
  default     = "1"
}

variable "broken" {
  description = "Serve on a port where nobody looks, to see a rollout fail and be reverted."
  default     = false
  type        = bool
}

variable "auto_promote" {
  description = "If false, a rollout stops after one server until `remuda rollout promote web`."
  default     = true
  type        = bool
}

cluster "shop" {}

instance "process" "local" {
  dir = "run"
}

group "web" {
  provider = instance.process.local
  size     = 3

  template {
    command = ["remuda-hello", "--listen", var.broken ? "$(REMUDA_ADDRESS):0" : "$(REMUDA_ADDRESS):$(REMUDA_PORT)"]
    env     = { VERSION = var.version }
  }

  health {
    http     = "/healthz"
    interval = "1s"
  }

  update {
    # An old server goes only once a new one is serving, so there are always three.
    max_surge       = 1
    max_unavailable = 0

    canary           = 1
    auto_promote     = var.auto_promote
    min_healthy_time = "1s"

    # A server that is not healthy by then fails the rollout, and the last good version is the target again.
    deadline    = "15s"
    auto_revert = true
  }

  hook "after_healthy" {
    command = ["./pool.sh", "add"]
  }

  hook "before_destroy" {
    command = ["./pool.sh", "drain"]
    timeout = "30s"
  }
}
