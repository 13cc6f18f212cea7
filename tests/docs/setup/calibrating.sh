# shellcheck shell=bash
make_token demo
make_softhsm_token prod
export P11EMU_PIN=1234
mkdir bin
make_signer bin/my-application
PATH=$PWD/bin:$PATH

# SoftHSM2 stands in for the reader's device.
p11emu() { command p11emu "${@/#\/usr\/lib\/vendor.so//usr/lib/softhsm/libsofthsm2.so}"; }

# A second for each size, in place of three.
openssl() {
  if [[ $1 == speed ]]; then set -- speed -seconds 1 "${@:2}"; fi
  command openssl "$@"
}
