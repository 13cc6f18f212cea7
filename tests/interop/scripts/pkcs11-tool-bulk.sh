#!/bin/bash
# Hashes, encrypts and decrypts with pkcs11-tool, and compares with OpenSSL.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"
make_token

token --hash --mechanism SHA256 --input-file message --output-file hash
openssl dgst -sha256 -binary message | cmp - hash

iv=000102030405060708090a0b0c0d0e0f
token --keygen --key-type AES:32 --id 03 --extractable
token --read-object --type secrkey --id 03 --output-file key
token --encrypt --id 03 --mechanism AES-CBC-PAD --iv $iv --input-file message --output-file encrypted
openssl enc -aes-256-cbc -K "$(basenc --base16 key)" -iv $iv -in message | cmp - encrypted
token --decrypt --id 03 --mechanism AES-CBC-PAD --iv $iv --input-file encrypted --output-file decrypted
cmp message decrypted
