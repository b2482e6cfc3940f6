# namespace-init.sh DIR: PID 1 of the namespace bed until systemd takes over.
# It starts beside the built system, in namespaces that are already private.
if (($$ != 1)); then
	echo "this script rearranges the root file system; start it through package bed" >&2
	exit 1
fi
umask 022

mount -t tmpfs scratch mnt
mkdir mnt/{upper,work,root}
mount -t overlay -o lowerdir=rootfs,upperdir=mnt/upper,workdir=mnt/work root mnt/root
cd mnt/root
mount --bind "$1" bed

# The kernel is the host's, so its settings are read-only.
mount -t proc proc proc
for setting in proc/sys proc/sysrq-trigger; do
	if [[ -e $setting ]]; then mount --bind -o ro "$setting" "$setting"; fi
done
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup

mount -t tmpfs -o mode=755 dev dev
cp -a /dev/{null,zero,full,random,urandom,tty} dev/
mkdir dev/pts
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
ln -s pts/ptmx dev/ptmx
mkfifo -m 600 dev/bed-output

pivot_root . mnt
PATH=/usr/sbin:/usr/bin
umount --lazy /mnt
mount --make-rshared /

# systemd closes the descriptors that it inherits, so a child keeps the way out open.
cat /dev/bed-output &

exec env -i container=bed BED_KIND="$BED_KIND" BED_END_MARK="$BED_END_MARK" \
	setpriv --bounding-set=-sys_module,-sys_time,-sys_rawio,-syslog,-audit_control,-audit_read,-mac_admin \
	/lib/systemd/systemd --unit=bed.target >&2
