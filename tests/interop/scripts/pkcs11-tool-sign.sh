#!/bin/bash
# Signs with pkcs11-tool, and verifies with OpenSSL. Arguments: key kind, mechanism, input file.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"
make_token
make_key "$1"
openssl dgst -sha256 -binary -out hash message
token --sign --id 01 --mechanism "$2" --signature-format openssl --input-file "$3" --output-file signature
verify signature
