#!/bin/sh
# breakpoint.sh NAME sends NAME to the test, and blocks until the test resumes it.
echo "$1" >"${0%/*}/breakpoints"
read -r _ <"${0%/*}/resume"
