# Scrapes whichever servers Remuda has. Prometheus needs the core's token, which is in the core's data folder:
#
#   sed -n 's/.*"token": *"\([^"]*\)".*/\1/p' .remuda/api.json > examples/hcl/autoscale/run/token
#   prometheus --config.file=examples/hcl/autoscale/prometheus.yml \
#     --storage.tsdb.path=examples/hcl/autoscale/run/prometheus --web.listen-address=127.0.0.1:9090

scrape_configs:
  - job_name: web
    scrape_interval: 1s
    http_sd_configs:
      - url: http://127.0.0.1:7460/v1/discovery/prometheus
        refresh_interval: 2s
        authorization:
          type: Bearer # older versions of Prometheus have no default here
          credentials_file: run/token
