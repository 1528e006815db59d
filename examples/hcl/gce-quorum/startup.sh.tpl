#!/bin/sh
set -eu

# Only a blank disk is formatted: a replacement finds its predecessor's data.
disk=/dev/disk/by-id/google-data
blkid "$disk" || mkfs.ext4 "$disk"
mkdir -p /var/lib/etcd
mountpoint -q /var/lib/etcd || mount "$disk" /var/lib/etcd

cat >/etc/default/etcd <<CONFIG
ETCD_NAME=${name}
ETCD_DATA_DIR=/var/lib/etcd/data
ETCD_LISTEN_CLIENT_URLS=http://${address}:2379
ETCD_ADVERTISE_CLIENT_URLS=http://${address}:2379
ETCD_LISTEN_PEER_URLS=http://${address}:2380
ETCD_INITIAL_ADVERTISE_PEER_URLS=http://${address}:2380
ETCD_INITIAL_CLUSTER=${peers}
CONFIG

apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install -y -o Dpkg::Options::=--force-confold etcd-server
chown -R etcd:etcd /var/lib/etcd
systemctl restart --no-block etcd
