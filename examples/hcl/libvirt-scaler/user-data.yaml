#cloud-config
bootcmd:
  - mkdir -p /srv/www
  - hostname >/srv/www/index.html
  - systemd-run --no-block python3 -m http.server --directory /srv/www 80
