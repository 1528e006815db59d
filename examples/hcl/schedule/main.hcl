# Desktops that exist only while somebody needs them, in a simulated cloud.
#
#   bin/remuda run examples/hcl/schedule
#
# In another terminal, see the size and the reason for it change:
#
#   bin/remuda status desktops --watch

variable "timezone" {
  description = "Where the office is. Its hours follow that place's daylight saving."
  default     = "Europe/Berlin"
}

cluster "office" {}

instance "mock" "lab" {
  dir       = "run"
  boot_time = "500ms"
}

group "desktops" {
  provider = instance.mock.lab

  template {
    image = "desktop-v1"
  }

  # A schedule raises the minimum for a while, and the highest in force wins. That depends only on the clock,
  # so a core that is restarted in mid-window honours it. Metrics may be added, to go higher still.
  autoscale {
    min            = 0
    max            = 20
    interval       = "1s"
    scale_in_after = "5s"

    # A quarter of an hour early, so that the desktops have booted by eight.
    schedule "office-hours" {
      cron     = "45 7 * * MON-FRI"
      duration = "10h30m"
      timezone = var.timezone
      min      = 10
    }

    # The first half of every minute, so that there is something to see at any hour.
    schedule "demo" {
      cron     = "* * * * *"
      duration = "30s"
      min      = 12
    }
  }
}
