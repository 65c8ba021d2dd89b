#!/bin/sh
# Runs a command with an empty environment and a fresh home, in a network that has only loopback.
set -eu
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
[ "$(id -u)" = 0 ] && as="" || as="--map-current-user --keep-caps"
env -i PATH="$PATH" HOME="$home" LANG=C.UTF-8 PYTHONPATH="${PYTHONPATH:-}" unshare --net $as \
  sh -c 'ip link set lo up && exec setpriv --ambient-caps -all "$@"' sh "$@"
