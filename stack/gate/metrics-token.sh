#!/bin/sh
# Writes Prometheus's token to the file $1, unless an earlier start did.
set -eu
if [ ! -s "$1" ]; then
    gatekeeper token create prometheus --role metrics >"$1.new"
    mv "$1.new" "$1"
fi
