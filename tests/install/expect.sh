# shellcheck shell=bash
# expect ACTUAL PATTERN: fails, and shows both, unless the text matches the glob pattern.
expect() {
  # shellcheck disable=SC2053
  [[ $1 == $2 ]] && return
  printf '%s:%s: expected\n%s\nbut found\n%s\n' "${BASH_SOURCE[1]##*/}" "${BASH_LINENO[0]}" "$2" "$1" >&2
  exit 1
}
