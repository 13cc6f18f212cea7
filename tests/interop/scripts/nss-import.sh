#!/bin/bash
# Imports a PKCS#12 file with NSS's pk12util, and signs with its key.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"
make_token
openssl req -x509 -newkey rsa:2048 -noenc -keyout key.pem -subj /CN=localhost -out certificate.pem
openssl pkcs12 -export -inkey key.pem -in certificate.pem -name mine -passout pass:secret -out mine.p12
openssl pkey -in key.pem -pubout -outform DER -out public.der

mkdir db
certutil -N -d sql:db --empty-password
modutil -dbdir sql:db -force -add p11emu -libfile "$MODULE"
pk12util -i mine.p12 -d sql:db -h demo -K 1234 -W secret
token --sign --mechanism SHA256-RSA-PKCS --input-file message --output-file signature
verify signature
