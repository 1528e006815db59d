# Takes the place of ../etcd.hcl:
#
#   bin/remuda run examples/hcl/ha/main.hcl examples/hcl/ha/postgres ...

variable "postgres" {
  description = "Where PostgreSQL listens."
  default     = "127.0.0.1:5432"
}

# The password comes from PGPASSWORD.
elector "postgres" {
  url = "postgres://remuda@${var.postgres}/postgres?sslmode=disable"
  ttl = "5s" # how long a frozen or unreachable leader holds up the next
}
