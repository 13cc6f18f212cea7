# shellcheck shell=bash
# What the pages' set-up files share. $checkout, $build and $module are theirs to use.
# shellcheck disable=SC2034,SC2154 # run-page.sh sets $here.
checkout=$here/../..
module=$(pkg-config --variable=module p11emu)

# Leaves key.pem and cert.pem.
make_certificate() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=localhost \
    -keyout key.pem -out cert.pem
}

# A token with this label, the PIN 1234, and a key whose id is 01.
make_token() {
  p11emu token init --label "$1" --so-pin 12345678 --pin 1234
  make_certificate
  p11emu token import key.pem cert.pem --token "$1" --id 01 --pin 1234
}

make_softhsm_token() {
  export SOFTHSM2_CONF=$HOME/softhsm2.conf
  mkdir -p "$HOME/softhsm"
  echo "directories.tokendir = $HOME/softhsm" >"$SOFTHSM2_CONF"
  softhsm2-util --init-token --free --label "$1" --so-pin 12345678 --pin 1234
}

# make_signer FILE [MECHANISM]: a program that signs with the key 01, and retries after a failure.
make_signer() {
  install /dev/stdin "$1" <<END
#!/bin/bash
for _ in 1 2 3 4; do
  head -c 32 /dev/zero |
    pkcs11-tool --module '$module' --login --pin 1234 --sign --id 01 \\
      -m ${2:-ECDSA} -o signature && exit
done
END
}

# Keeps the device of this profile running until the page ends.
start_device() {
  p11emu run --profile "$1" -- sh -c ': >started && exec sleep 300' &
  until [[ -e started ]]; do
    kill -0 $!
    sleep 0.02
  done
  rm started
}
