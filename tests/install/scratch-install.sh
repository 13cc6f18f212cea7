# shellcheck shell=bash
# Sourced by a test whose first argument is the build folder. It starts the test again as a user who
# is not root, with no network but loopback and no process that outlives it. The test goes on in an
# empty folder, with a new home folder, and p11emu installed under $prefix.
set -Eeuo pipefail

if [[ -z ${SCRATCH:-} ]]; then
  SCRATCH=$(mktemp -d)
  trap 'rm -rf "$SCRATCH"' EXIT
  env -i SCRATCH="$SCRATCH" PATH="$PATH:/usr/sbin" LANG=C.UTF-8 \
    unshare --map-user=1000 --map-group=1000 --keep-caps --net --pid --mount-proc --kill-child \
    "$0" "$@" </dev/null
  exit
fi

trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: status $?: $BASH_COMMAND" >&2' ERR
ip link set lo up
mount -t tmpfs tmpfs /dev/shm
# No test is to reach the tokens that this machine has registered.
mount -t tmpfs tmpfs "$(pkg-config --variable=p11_module_configs p11-kit-1)"

build=$(realpath "$1")
prefix=$SCRATCH/prefix
cmake --install "$build" --prefix "$prefix" >"$SCRATCH/installed"
PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name p11emu.pc)")
export HOME=$SCRATCH/home TMPDIR=$SCRATCH/tmp PATH=$prefix/bin:$PATH PKG_CONFIG_PATH
mkdir "$HOME" "$TMPDIR" "$SCRATCH/work"
cd "$SCRATCH/work"
