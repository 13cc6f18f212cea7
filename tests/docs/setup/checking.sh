# shellcheck shell=bash
export JAVA_TOOL_OPTIONS='-XX:TieredStopAtLevel=1 -XX:-UsePerfData'

verdicts() { awk '$2 ~ /^(runs|fails|unknown)$/ && /^  [a-z]/ { print $1, $2 }'; }

# Holds the example's table to what its command prints. One of its devices fails.
# shellcheck disable=SC2154 # run-page.sh sets $page.
p11emu() {
  if [[ $* == 'check --html '* ]]; then
    local status=0
    command p11emu "$@" >printed || status=$?
    ((status == 1))
    diff <(verdicts <"$page") <(verdicts <printed)
  else
    command p11emu "$@"
  fi
}
