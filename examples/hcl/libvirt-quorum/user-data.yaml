#cloud-config
bootcmd:
  # Only a member's first VM finds the disk empty.
  - blkid /dev/disk/by-id/virtio-data || mkfs.ext4 /dev/disk/by-id/virtio-data
  - mkdir -p /srv/data
  - mount /dev/disk/by-id/virtio-data /srv/data
  - echo "$INSTANCE_ID" >>/srv/data/index.html
  - systemd-run --no-block python3 -m http.server --directory /srv/data 80
