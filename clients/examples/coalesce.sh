#!/bin/bash
# pkcs11-tool hashes a file 64 bytes at a time. Shows what that costs on a card, and what
# P11EMU_COALESCE saves.
# shellcheck source-path=SCRIPTDIR source=scratch-token.sh
source "$(dirname "$0")/scratch-token.sh"

export P11EMU_PROFILE=${P11EMU_PROFILE:-pci-3des}
head -c 256K /dev/urandom >file
openssl dgst -sha256 -binary -out expected file

for size in off 64KiB; do
  TIMEFORMAT="P11EMU_COALESCE=$size: %3R s"
  time P11EMU_COALESCE=$size token --hash --mechanism SHA256 --input-file file --output-file hash
  cmp hash expected
done 2>&1
echo "Both digests equal OpenSSL's."
