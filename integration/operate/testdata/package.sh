# Runs as root in a fresh machine, beside two releases of the package.
set -eux
status() { ace-assign authority status --project web; }
bash apparmor.sh ace-authority_0.2.0_*.deb
dpkg --install ace-authority_*fffffff_*.deb
git config --system user.name dev
git config --system user.email dev@example.invalid
git init -q /srv/web
cd /srv/web
git commit -q --allow-empty -m first
ace-deploy init --project web --worker /bed/worker.sh --review 'test -f out.txt' --apply >/dev/null

# The worker, and then its review, go on under the release that they began with.
echo 'pause; succeed' >task.md
exec 3< <(ace-assign run --project web --task task.md 2>&1; echo "run: $?")
grep -m 1 -x paused <&3
if dpkg --remove ace-authority; then exit 1; fi
systemctl is-active ace-web-runner.service
dpkg --install /bed/ace-authority_0.2.0_*.deb | grep 'apply --drain'
if ace-deploy apply >/dev/null; then exit 1; fi
status | grep fffffff
ace-deploy apply --drain >/dev/null &
echo >"/proc/$(systemctl show --value --property MainPID ace-web-worker1.service)/root/tmp/resume"
grep -x 'run: 0' <&3
wait $!
status | grep v0.2.0
pgrep -u ace-web-launcher -f releases/v0.2.0/ace-runner

dpkg --remove ace-authority
test ! -e /usr/bin/ace-assign -a ! -e /usr/lib/ace
if pgrep -u ace-web-authority,ace-web-launcher; then exit 1; fi

# The journal is whole, and the same settings bring everything back.
dpkg --install /bed/ace-authority_0.2.0_*.deb
ace-assign journal verify --project web | grep 'attempts: 1'
ace-deploy apply >/dev/null
ace-assign status --project web | grep succeeded
set +x
echo 'all is well'
