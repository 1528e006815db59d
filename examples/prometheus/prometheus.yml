# Scrapes a core, and the servers that it runs. From this folder:
#
#   cp ../hcl/discovery/.remuda/token remuda.token
#   prometheus --config.file prometheus.yml --web.listen-address 127.0.0.1:9090

global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # List every core of the cluster. The alerts take one job for one cluster, with a name that starts so.
  - job_name: remuda
    authorization:
      credentials_file: remuda.token
    static_configs:
      - targets: ["127.0.0.1:7460"]

  # The token goes to the core alone, and not to the instances.
  - job_name: fleet
    http_sd_configs:
      - url: http://127.0.0.1:7460/v1/discovery/prometheus?group=web&group=db
        refresh_interval: 15s
        authorization:
          type: Bearer # here Prometheus 2.42 does not assume it
          credentials_file: remuda.token
    relabel_configs:
      - source_labels: [__meta_remuda_group]
        target_label: group
      - source_labels: [__meta_remuda_member]
        target_label: member
      - source_labels: [__meta_remuda_id]
        target_label: id
