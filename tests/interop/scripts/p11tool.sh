#!/bin/bash
# Makes a key with GnuTLS, certifies it, and stores the certificate. Arguments: for --generate-privkey.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"
make_token
export GNUTLS_PIN=1234
p11() { p11tool --provider "$MODULE" --login "$@"; }
key='pkcs11:token=demo;object=made'

p11 --generate-privkey "$@" --label made --id 01 pkcs11:token=demo
p11 --test-sign --hash SHA512 "$key"
printf '%s\n' 'cn = demo' 'expiration_days = 1' ca cert_signing_key >template
certtool --provider "$MODULE" --generate-self-signed --template template \
  --load-privkey "$key;type=private" --load-pubkey "$key;type=public" --outfile certificate.pem
openssl verify -check_ss_sig -CAfile certificate.pem certificate.pem

p11 --write --load-certificate certificate.pem --label made --id 01 pkcs11:token=demo
p11 --export "$key;type=cert" | openssl x509 | cmp - certificate.pem
p11 --list-all pkcs11:token=demo >listed
