# Runs /bed/run.sh, and sends the host its output followed by its exit status.
set -euo pipefail
end_mark=$BED_END_MARK
unset BED_END_MARK

if [[ $BED_KIND == namespaces ]]; then output=/dev/bed-output; else output=$(echo /dev/vport*p1); fi

job() {
	# A bed that is not as promised fails without a status, so no test takes it for a result.
	if [[ $BED_KIND == namespaces ]]; then bash -eu /usr/local/lib/bed/yama-fixture.sh; fi
	local status=0
	cd /bed
	bash ./run.sh || status=$?
	printf '\0%s%03d' "$end_mark" "$status"
}
# Through a pipe, because a virtio port cannot be opened twice, as "> /dev/stderr" would.
job 2>&1 | cat >"$output"
