# Start it with `remuda run`. After an edit, `remuda plan` shows what would change
# and `remuda apply --wait` changes it.

cluster "demo" {}

# Instances are processes on this host. `remuda plugin list` shows the other providers.
instance "process" "local" {
  dir = "run"
}

group "web" {
  provider = instance.process.local
  size     = 3

  # Change anything here, such as VERSION, and the servers are replaced with no downtime.
  # `remuda plugin schema process` lists the fields.
  template {
    command = ["remuda-hello", "--listen", "$(REMUDA_ADDRESS):$(REMUDA_PORT)"]
    env     = { VERSION = "1" }
  }

  health {
    http     = "/healthz"
    interval = "1s"
    grace    = "30s"
  }

  update {
    max_surge = 1
    deadline  = "1m"
  }
}
