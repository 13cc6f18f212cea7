#!/bin/bash
# Signs through OpenSSL's libp11 engine, and verifies without it. Argument: key kind.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"
make_token
make_key "$1"
PKCS11_MODULE_PATH=$MODULE openssl dgst -engine pkcs11 -keyform engine -sha256 -sign "$key_uri" \
  -out signature message
verify signature
