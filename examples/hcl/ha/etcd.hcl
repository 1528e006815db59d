variable "etcd" {
  description = "Where etcd listens."
  default     = "127.0.0.1:2379"
}

elector "etcd" {
  endpoints = [var.etcd]
  ttl       = "5s" # how long a frozen or unreachable leader holds up the next
}
