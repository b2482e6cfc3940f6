# disk.sh ROOT: packs the system into a sparse disk image for the VMs.
# A guest's writes are thrown away, so the file system needs no journal.
mke2fs -q -t ext4 -O ^has_journal -d "$1/rootfs" root.img 2G
