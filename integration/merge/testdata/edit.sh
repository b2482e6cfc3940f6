# A worker that evaluates $1 or, in a retry, $2, and submits the result. $pieces has its pieces.
set -e
pieces=$(mktemp -d)
ace-assign piece all --into "$pieces" >/dev/null
if [ -d "$pieces/retry" ]; then eval "$2"; else eval "$1"; fi
git add --all
git commit --quiet --allow-empty --message "Work of $ACE_ATTEMPT_ID"
echo passed >"$pieces/log"
ace-assign submit --verdict succeeded --check edit=passed --artifact "$pieces/log"
