# Local processes that other programs can find. With `remuda run` going in this folder:
#
#   dig @127.0.0.1 -p 8600 +short SRV web.demo.remuda
#   dig @127.0.0.1 -p 8600 +short db-0.db.demo.remuda
#   remuda nodes --format ansible
#
# This adds a machine that Remuda lists but does not manage:
#
#   remuda-instance-mock --dir cloud add --name old-mail

cluster "demo" {}

variable "dns" {
  default = "127.0.0.1:8600"
}

discovery {
  dns = var.dns
}

instance "process" "local" {
  dir = "run"
}

locals {
  hello = ["remuda-hello", "--listen", "$(REMUDA_ADDRESS):$(REMUDA_PORT)"]
}

group "web" {
  provider = instance.process.local
  size     = 3

  template {
    command = local.hello
  }

  health {
    http     = "/healthz"
    interval = "1s"
  }
}

group "db" {
  provider = instance.process.local
  members  = ["db-0", "db-1", "db-2"]

  template {
    command = local.hello
  }

  health {
    http     = "/healthz"
    interval = "1s"
  }
}

instance "mock" "lab" {
  dir = "cloud"
}

registry "legacy" {
  provider = instance.mock.lab
  match    = "^old-"

  resources {
    cpus      = 2
    memory_mb = 4096
  }
}
