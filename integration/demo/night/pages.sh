set -e
. night/lib.sh
