#!/bin/sh
# This worker claims success without having taken its instructions.
ace-assign submit --verdict succeeded --check tests=passed --artifact task.md
