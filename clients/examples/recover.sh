#!/bin/bash
# Hides a setup cost, a FIFO and a bus in an emulated device, and has calibrate find them from
# outside. BUDGET is how long it measures (default: 20s).
# shellcheck source-path=SCRIPTDIR source=scratch-token.sh
source "$(dirname "$0")/scratch-token.sh"

cat >hidden.toml <<'END'
[bus]
bandwidth = "20MB/s"
fifo_depth = "256B"
burst_overhead = "2us"
round_trip = "100us"
[device]
setup = "200us"
[algorithms.digest]
throughput = "4MB/s"
[algorithms.cipher]
throughput = "5MB/s"
END
quietly "$(dirname "$MODULE")/p11emu" calibrate --profile hidden.toml --pin 1234 \
  --algorithms sha256,aes-128-cbc --budget "${BUDGET:-20s}" -o found.toml

value() { sed -n "s/^$1 = \"\(.*\)\"/\1/p" "$2"; }
printf '%-16s %-10s %s\n' term hidden found
for term in setup round_trip fifo_depth burst_overhead bandwidth; do
  found=$(value "$term" found.toml)
  printf '%-16s %-10s %s\n' "$term" "$(value "$term" hidden.toml)" "${found:-did not show}"
done
cat <<'END'

Timing from outside has its limits. round_trip includes all that the host adds to a request. The FIFO
shows only if a burst costs more than the noise on the quickest calls, and the bus only with the FIFO
or when callers queue for it. A term that does not show is counted in setup and the throughputs.
END
