#!/bin/busybox sh
# PID 1 of a VM until systemd takes over. A failure panics the kernel, which ends qemu.
set -e
busybox=/bin/busybox
$busybox mount -t devtmpfs dev /dev
while read -r module; do $busybox insmod "/modules/$module"; done </modules/order
$busybox mount -t ext4 -o noatime /dev/vda /root
$busybox mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 bed /root/bed
exec $busybox switch_root /root /sbin/init
