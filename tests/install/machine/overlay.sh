# shellcheck shell=bash
# Sourced, as root. Makes $root, a copy-on-write view of this machine that ends with the script.
# It has the account "newcomer", no p11emu, and nothing where the checkout is.
set -Eeuo pipefail
if [[ -z ${SCRATCH:-} ]]; then
  SCRATCH=$(mktemp -d)
  trap 'rmdir "$SCRATCH"' EXIT
  SCRATCH=$SCRATCH unshare --mount --net "$0" "$@" </dev/null
  exit
fi
trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: status $?: $BASH_COMMAND" >&2' ERR

here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
checkout=$(realpath "$here/../../..")
# shellcheck source-path=SCRIPTDIR source=../expect.sh
source "$here/../expect.sh"

root=$SCRATCH/root
mount -t tmpfs tmpfs "$SCRATCH"
mkdir "$SCRATCH"/{upper,work,root}
chmod 755 "$SCRATCH/upper"
mount -t overlay overlay -o "lowerdir=/,upperdir=$SCRATCH/upper,workdir=$SCRATCH/work" "$root"
mkdir -p "$root$checkout"
mount -t tmpfs tmpfs "$root$checkout"

as_root() { "$here/enter.sh" "$root" "$@"; }

# Runs this text in the newcomer's home folder, stopping at the first failure. PATH is as after a
# login.
as_newcomer() {
  as_root setpriv --reuid newcomer --regid newcomer --clear-groups --reset-env \
    bash -l -e -o pipefail -c "export LANG=C.UTF-8; cd; $1"
}

as_root useradd --create-home --no-log-init newcomer
as_root dpkg --purge p11emu >/dev/null 2>&1

# Runs the first example of this README.md, which must use a module that matches the pattern.
check_first_example() {
  local output
  output=$(as_newcomer "$("$checkout/tests/docs/blocks.sh" "$1" 1)" 2>&1) || {
    echo "$output" >&2
    return 1
  }
  expect "$output" '*C_Sign*Verified OK*aes-128-cbc*'
  expect "$(as_newcomer 'stat -c %U .local/share/p11emu/tokens/*/token.db')" newcomer
  expect "$(as_newcomer 'p11emu run -- printenv P11EMU_MODULE 2>/dev/null')" "$2"
  echo "The README's first example works."
}
