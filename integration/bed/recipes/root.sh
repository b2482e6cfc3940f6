# root.sh PACKAGES: turns the installed system into one that boots straight to the job.
cp -a "$1/rootfs" rootfs
cp "$SOURCES/guest/namespace-init.sh" .
mkdir mnt rootfs/bed
cd rootfs

echo bed >etc/hostname
printf '127.0.0.1 localhost bed\n::1 localhost\n' >etc/hosts
: >etc/resolv.conf
# Any id will do. Without one, systemd treats each boot as the first.
echo bed00000000000000000000000000bed >etc/machine-id

install -D -m 644 -t usr/local/lib/bed "$SOURCES"/guest/{run-job,yama-fixture}.sh
install -m 644 -t etc/systemd/system "$SOURCES"/guest/bed.{service,target}

# These are slow under emulation, or would reach for the host's kernel from a namespace.
for unit in timers.target {dev-hugepages,sys-kernel-debug,sys-kernel-tracing}.mount \
	{kmod-static-nodes,ldconfig,modprobe@}.service \
	systemd-{binfmt,firstboot,modules-load,pstore,random-seed,sysusers}.service \
	systemd-{journal-catalog-update,journal-flush,update-done,update-utmp}.service; do
	ln -sf /dev/null "etc/systemd/system/$unit"
done
# Generators run again at every daemon-reload, and the bed needs none.
mkdir -p etc/systemd/system-generators
for generator in usr/lib/systemd/system-generators/*; do
	ln -sf /dev/null "etc/systemd/system-generators/${generator##*/}"
done
