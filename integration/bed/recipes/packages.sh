# packages.sh SUITE: installs a small Debian system into ./rootfs.
shopt -s nullglob

packages=(
	systemd systemd-sysv dbus dbus-user-session libpam-systemd polkitd
	git make sudo acl procps util-linux
	tmux cron at   # ways for a worker to start something outside its scope
	busybox-static # the VMs' initial RAM disk
)

# mmdebstrap ignores the machine's apt settings, but its sources may rely on these.
valid_until=true date=true
eval "$(apt-config shell valid_until Acquire::Check-Valid-Until/b date Acquire::Check-Date/b)"

sources=()
for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
	if grep -qsE '^\s*(deb\s|Types:)' "$file"; then sources+=("$file"); fi
done
if ((${#sources[@]} == 0)); then
	echo "this machine has no apt sources; add them under /etc/apt" >&2
	exit 1
fi

mmdebstrap --mode=root --variant=apt --include="${packages[*]}" \
	--aptopt="Acquire::Check-Valid-Until \"$valid_until\"" \
	--aptopt="Acquire::Check-Date \"$date\"" \
	--dpkgopt=force-unsafe-io \
	--dpkgopt='path-exclude=/usr/share/'{doc,locale,man}'/*' \
	"$1" rootfs "${sources[@]}"
