scrape_configs:
  - job_name: web
    scrape_interval: 1s
    http_sd_configs:
      - url: http://127.0.0.1:7460/v1/discovery/prometheus?group=web
        refresh_interval: 1s
        authorization:
          type: Bearer # older versions of Prometheus have no default here
          credentials_file: ../../../.remuda/token
    relabel_configs:
      # The gate tells new servers from old by this label.
      - source_labels: [__meta_remuda_revision]
        target_label: remuda_revision
