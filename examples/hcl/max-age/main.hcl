# Machines that never grow old, in a simulated cloud: each is replaced before it reaches max_age.
#
#   bin/remuda run examples/hcl/max-age
#
# In another terminal:
#
#   bin/remuda events --follow

variable "max_age" {
  description = "Short, so that there is something to see. A month would be \"720h\"."
  default     = "30s"
}

cluster "fresh" {}

instance "mock" "lab" {
  dir       = "run"
  boot_time = "500ms"
}

# Each instance's limit is up to a tenth shorter, so that those born together do not go together.
# The budget holds as in a rollout: here the new instance comes first, one at a time.
group "web" {
  provider = instance.mock.lab
  size     = 4
  max_age  = var.max_age

  template {
    image = "web-v1"
  }

  update {
    max_surge       = 1
    max_unavailable = 0
  }
}

# A quorum replaces one member at a time, and only while the others are healthy.
group "db" {
  provider = instance.mock.lab
  members  = ["db-0", "db-1", "db-2"]
  max_age  = var.max_age

  template {
    image = "db-v1"
  }
}

# These wait for the small hours of Sunday, however old they are. Repairs and rollouts do not wait.
group "reports" {
  provider = instance.mock.lab
  size     = 2
  max_age  = var.max_age

  template {
    image = "reports-v1"
  }

  maintenance {
    cron     = "0 2 * * SUN"
    duration = "4h"
    timezone = "Europe/Berlin"
  }
}
