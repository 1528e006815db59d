# What `make demo` runs: six real HTTP servers on this machine, in two groups.

cluster "demo" {}

variable "release" {
  description = "Apply another value to watch a rollout."
  default     = "1"
}

variable "base_port" {
  description = "The quorum listens on this port and the next two."
  default     = 7100
}

variable "dir" {
  description = "Where the processes keep their folders and logs."
  default     = "run"
}

instance "process" "local" {
  dir = var.dir
}

# A scaler: any three will do, on whatever ports are free.
group "web" {
  provider = instance.process.local
  size     = 3

  template {
    command = ["remuda-hello", "--listen", "$(REMUDA_ADDRESS):$(REMUDA_PORT)"]
    env     = { VERSION = var.release }
  }

  health {
    http     = "/healthz"
    interval = "1s"
    timeout  = "1s"
    grace    = "30s"
  }

  update {
    max_surge        = 1
    min_healthy_time = "1s"
    deadline         = "30s"
  }
}

# A quorum: each member keeps its name, port and folder, however often it is replaced.
group "db" {
  provider = instance.process.local
  members  = { for i in range(3) : "db-${i}" => { port = var.base_port + i } }

  template {
    command = ["remuda-hello", "--listen", "$(REMUDA_ADDRESS):$(REMUDA_PORT)"]
    env     = { NAME = each.key, VERSION = var.release }
    port    = each.value.port
  }

  health {
    http     = "/healthz"
    interval = "1s"
    timeout  = "1s"
    grace    = "30s"
  }
}
