#!/bin/sh
status=0
expect() {
	got=$(sh slug.sh "$1")
	if [ "$got" = "$2" ]; then
		echo "ok    $1"
	else
		echo "FAIL  $1: got $got, want $2"
		status=1
	fi
}
expect 'night train' night-train
expect 'Night Train' night-train
exit $status
