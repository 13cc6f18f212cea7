#!/bin/bash
# twin.sh [OPTION...]: makes a twin of a module, then measures both and compares them.
# The options name the module, as in: --module /usr/lib/softhsm/libsofthsm2.so --pin 1234
# Without any, the original is the emulated usb-token. BUDGET is for each of the three runs
# (default: 20s).
# shellcheck source-path=SCRIPTDIR source=scratch-token.sh
source "$(dirname "$0")/scratch-token.sh"

# Runs where the user stands, since the options may name files.
p11emu() { (cd "$OLDPWD" && "$(dirname "$MODULE")/p11emu" "$@" --budget "${BUDGET:-20s}"); }
(($#)) || set -- --profile usb-token --pin 1234

quietly p11emu calibrate "$@" -o "$PWD/twin.toml"
p11emu bench overhead "$@" --format csv >original.csv
p11emu bench overhead --profile "$PWD/twin.toml" --pin 1234 --format csv >twin.csv

# Each row starts with the algorithm, the bytes and the seconds.
awk -F, '
  BEGIN { printf "%-12s %8s %12s %12s %7s\n", "algorithm", "bytes", "original/us", "twin/us", "error" }
  FNR == 1 || $1 == "" { next }
  NR == FNR { original[$1, $2] = $3; next }
  ($1, $2) in original {
    printf "%-12s %8d %12.1f %12.1f %+6.1f%%\n", $1, $2, original[$1, $2] * 1e6, $3 * 1e6,
      100 * ($3 / original[$1, $2] - 1)
  }' original.csv twin.csv
