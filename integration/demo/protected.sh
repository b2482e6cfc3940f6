#!/bin/bash
# Runs as root in a test bed, with this folder, the README, the Makefile and bin/ in the current directory.
# It installs protected mode and runs the job with the README's own commands.
set -eu
. ./common.sh
mapfile -t commands < <(sed -n '/^## Protected mode/,/^## /{/^sudo /p}' README.md)
if [ "${#commands[@]}" -lt 4 ]; then
	echo 'The README no longer has the commands of protected mode.' >&2
	exit 1
fi

title "An administrator's first day, on Linux $(uname -r)"
useradd --create-home admin
echo 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin
echo "127.0.0.1 $(hostname)" >>/etc/hosts
make_project project /home/admin/web
chown -R admin: /home/admin/web

as_admin() { runuser -u admin -- sh -c "$1"; }
for command in "${commands[@]}"; do
	case $command in
	'sudo make'*) cd /bed ;;
	*) cd /home/admin/web ;;
	esac
	printf '\n$ %s\n' "$command"
	as_admin "$command"
done

title 'Each step was taken by its own account'
attempt=$(ace-assign status --project web | newest)
show "sudo ace-assign show --project web $attempt"
