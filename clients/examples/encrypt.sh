#!/bin/bash
# Encrypts with an AES key on the token, and decrypts with OpenSSL alone.
# shellcheck source-path=SCRIPTDIR source=scratch-token.sh
source "$(dirname "$0")/scratch-token.sh"

key=$(openssl rand -hex 16)
iv=$(openssl rand -hex 16)
for ((at = 0; at < ${#key}; at += 2)); do printf '%b' "\\x${key:at:2}"; done >key
seq 1000 >message

token --write-object key --type secrkey --key-type AES:16 --usage-decrypt --id 01
token --encrypt --id 01 --mechanism AES-CBC-PAD --iv "$iv" --input-file message --output-file secret
openssl enc -d -aes-128-cbc -K "$key" -iv "$iv" -in secret | cmp - message
echo "OpenSSL decrypted what the token encrypted."
