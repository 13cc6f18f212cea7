# shellcheck shell=bash
# Sourced by the examples: makes a token in a temporary folder, and works there.
# MODULE is p11emu's module (default: the one in build/); P11EMU_PROFILE chooses the device.
set -euo pipefail

MODULE=$(realpath -e "${MODULE:-$(dirname "${BASH_SOURCE[0]}")/../../build/libp11emu.so}")
# A profile may be a file, named from where the user stands.
if [[ -f ${P11EMU_PROFILE:-} ]]; then
  P11EMU_PROFILE=$(realpath "$P11EMU_PROFILE")
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
# The built-in token only, whatever the user's settings: C_InitToken erases a real one.
unset P11EMU_BACKEND
touch config.toml
export P11EMU_CONF=$scratch/config.toml P11EMU_TOKEN_DIR=$scratch/tokens

# Runs a command, and shows what it prints only if it fails.
quietly() {
  "$@" >log 2>&1 || { cat log >&2; return 1; }
}

# pkcs11-tool, logged in to the scratch token.
token() {
  quietly pkcs11-tool --module "$MODULE" --token-label scratch --login --pin 1234 "$@"
}

quietly pkcs11-tool --module "$MODULE" --init-token --slot-index 0 --label scratch --so-pin 12345678
quietly pkcs11-tool --module "$MODULE" --token-label scratch --login --login-type so \
  --so-pin 12345678 --init-pin --new-pin 1234
