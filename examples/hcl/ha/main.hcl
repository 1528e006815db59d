# Three cores that share one leader and one ledger in etcd or PostgreSQL, and their state by gossip.
#
#   make demo-ha                    # with etcd.hcl
#   make demo-ha ELECTOR=postgres   # with postgres/elector.hcl in its place
#
# That starts the server and runs each core as below, counting n from 0. All of it is on loopback;
# docs/guide/high-availability.md says what changes on real hosts.
#
#   REMUDA_TOKEN=... bin/remuda run examples/hcl/ha --name a --data-dir a --listen 127.0.0.1:0 --var n=0

variable "n" {
  description = "Which of the three cores this is: 0, 1 or 2."
  default     = 0
  type        = number
}

variable "gossip_port" {
  description = "The first of three ports in a row, one for each core."
  default     = 7946
  type        = number
}

variable "dir" {
  description = "Where the servers keep their files."
  default     = "run"
}

variable "version" {
  description = "What the servers say that they are. Changing it replaces them."
  default     = "1"
}

cluster "demo" {}

state "gossip" {
  bind = "127.0.0.1:${var.gossip_port + var.n}"
  join = [for n in range(3) : "127.0.0.1:${var.gossip_port + n}"]
}

# The cores share this folder, as they would share a cloud account.
instance "process" "local" {
  dir = var.dir
}

group "web" {
  provider = instance.process.local
  size     = 3

  template {
    command = ["remuda-hello", "--listen", "$(REMUDA_ADDRESS):$(REMUDA_PORT)"]
    env     = { VERSION = var.version }
  }

  health {
    http     = "/healthz"
    interval = "1s"
  }

  # Slow enough to kill the leader in the middle of a rollout.
  update {
    max_surge        = 1
    min_healthy_time = "3s"
  }
}
