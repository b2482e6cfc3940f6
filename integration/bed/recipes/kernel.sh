# kernel.sh PACKAGES META-PACKAGE SERIES: makes ./vmlinux and ./initrd.
# The kernel's package is only unpacked, so the guest needs no udev or initramfs-tools.
busybox=$1/rootfs/usr/bin/busybox meta=$2 series=$3 result=$PWD
cd "$TMPDIR"

# Package lists of our own: the machine's may be stale, and are not ours to refresh.
mkdir -p lists/partial
apt=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o APT::Sandbox::User=root)
apt-get "${apt[@]}" -q update
package=$(apt-cache "${apt[@]}" depends "$meta" | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
if [[ $package != "linux-image-$series."* ]]; then
	echo "$meta provides '$package', not Linux $series; check the machine's apt sources" >&2
	exit 1
fi
apt-get "${apt[@]}" -q download "$package"
dpkg-deb --extract ./*.deb unpacked

# An emulated CPU takes seconds to decompress a kernel, so do that here. The fields are
# those of the x86 boot protocol; the payload ends with four bytes of length.
image=$(echo unpacked/boot/vmlinuz-*)
header() { od -An -tu"$2" -j"$(($1))" -N"$2" "$image"; }
setup_sectors=$(header 0x1f1 1) payload_offset=$(header 0x248 4) payload_length=$(header 0x24c 4)
if grep -qx CONFIG_KERNEL_XZ=y unpacked/boot/config-*; then decompress=xz; else decompress=zstd; fi
dd if="$image" bs=1M status=none iflag=skip_bytes,count_bytes \
	skip=$(((setup_sectors + 1) * 512 + payload_offset)) count=$((payload_length - 4)) |
	"$decompress" -dc >"$result/vmlinux"

# add_module NAME copies a module and lists it after those that it needs.
add_module() {
	local name=${1//-/_} file needed
	file=$(find unpacked -name "${name//_/[-_]}.ko*")
	if [[ -z $file || -e initrd/modules/$name ]]; then return; fi # built in, or done
	xz -dcf "$file" >"initrd/modules/$name"
	for needed in $(grep -aoP 'depends=\K[\w,-]*' "initrd/modules/$name" | tr , ' '); do
		add_module "$needed"
	done
	echo "$name" >>initrd/modules/order
}
mkdir -p initrd/{dev,modules,root}
for module in virtio_pci virtio_blk virtio_console virtio_rng crc32c_generic ext4 9pnet_virtio 9p overlay; do
	add_module "$module"
done
install -D "$busybox" initrd/bin/busybox
install "$SOURCES/guest/vm-init.sh" initrd/init
cd initrd
find . | "$busybox" cpio -o -H newc >"$result/initrd"
