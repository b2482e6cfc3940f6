#!/bin/sh
# Prints a title as it appears in a URL.
printf '%s\n' "$1" | tr ' ' '-'
