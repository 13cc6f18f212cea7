#!/bin/bash
# Makes a self-signed certificate with OpenSSL, whose key stays on the token. Needs the libp11
# engine (libengine-pkcs11-openssl on Debian).
# shellcheck source-path=SCRIPTDIR source=scratch-token.sh
source "$(dirname "$0")/scratch-token.sh"

token --keypairgen --key-type rsa:2048 --id 01 --label server

export PKCS11_MODULE_PATH=$MODULE
quietly openssl req -new -x509 -subj /CN=localhost -out certificate.pem \
  -engine pkcs11 -keyform engine -key 'pkcs11:token=scratch;object=server;type=private;pin-value=1234'
openssl verify -check_ss_sig -CAfile certificate.pem certificate.pem
