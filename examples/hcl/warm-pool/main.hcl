# Servers that take five seconds to boot the first time, and a pool of two that have done so already.
#
#   bin/remuda run examples/hcl/warm-pool
#
# In another terminal, once `bin/remuda status web` shows two ready to start:
#
#   bin/remuda scale web 4 --wait
#   bin/remuda events web
#
# The servers outlive the core. `bin/remuda destroy web --wait` ends them.

cluster "warm" {}

instance "process" "local" {
  dir = "run"
}

group "web" {
  provider = instance.process.local
  size     = 2

  # An instance keeps its folder while it is stopped, as a machine keeps its disk.
  template {
    command = ["sh", "-ec", <<-EOT
      if [ ! -e "$REMUDA_INSTANCE_DIR/cache" ]; then
        echo "filling the cache"
        sleep 5
        touch "$REMUDA_INSTANCE_DIR/cache"
      fi
      if [ -n "$REMUDA_WARMING" ]; then
        echo "only warming, so taking no work"
      fi
      exec remuda-hello --listen "$REMUDA_ADDRESS:$REMUDA_PORT"
    EOT
    ]
  }

  health {
    http     = "/healthz"
    interval = "1s"
    timeout  = "1s"
    grace    = "30s"
  }

  warm_pool {
    size = 2
  }

  repair {
    reboots = 1
  }
}
