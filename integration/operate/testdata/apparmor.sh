# apparmor.sh DEB: runs as root in a fresh machine with no AppArmor, and leaves the package removed.
set -eux
export PATH=/usr/local/sbin:$PATH
profile=/etc/apparmor.d/ace-authority calls=$(mktemp)
# The fake parser records its arguments and fails, which must not fail dpkg.
printf '#!/bin/sh\necho "$*" >>%s\nexit 1\n' "$calls" >/usr/local/sbin/apparmor_parser
printf '#!/bin/sh\n' >/usr/local/sbin/aa-enabled
chmod +x /usr/local/sbin/{apparmor_parser,aa-enabled}
expect_calls() { test "$(cat "$calls")" = "$1" && : >"$calls"; }

# AppArmor 3 cannot parse the profile.
mkdir -p /etc/apparmor.d/{abi,disable}
touch /etc/apparmor.d/abi/3.0
dpkg --install "$1"
grep -x '  userns,' /usr/share/ace/apparmor/ace-authority
test ! -e $profile
expect_calls ''

touch /etc/apparmor.d/abi/4.0
dpkg --install "$1" 2>&1 | grep 'AppArmor profile was not loaded'
dpkg-query --show --showformat '${Status}' ace-authority | grep -x 'install ok installed'
cmp $profile /usr/share/ace/apparmor/ace-authority
expect_calls "--replace --skip-read-cache --write-cache $profile"

dpkg --remove ace-authority
test ! -e $profile
expect_calls "--remove $profile"

# An administrator has disabled the profile.
ln -s $profile /etc/apparmor.d/disable/
dpkg --install "$1"
expect_calls ''
dpkg --remove ace-authority
test "$(readlink /etc/apparmor.d/disable/ace-authority)" = $profile

rm -r /etc/apparmor.d/{abi/4.0,disable/ace-authority} /usr/local/sbin/{apparmor_parser,aa-enabled}
