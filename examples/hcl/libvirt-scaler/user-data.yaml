#cloud-config
runcmd:
  - mkdir -p /srv/www
  - hostname >/srv/www/index.html
  - systemd-run python3 -m http.server --directory /srv/www 80
