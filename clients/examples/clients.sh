#!/bin/bash
# Real programs to record. Works in the current folder; "prepare" makes their token and keys.
# Usage: p11emu run -- clients.sh prepare | pkcs11-tool | openssl | nss
set -eu
tool=(pkcs11-tool --module "$P11EMU_MODULE")
user=("${tool[@]}" --token-label demo --login --pin 1234)

case $1 in
  prepare)
    "${tool[@]}" --init-token --label demo --so-pin 12345678
    "${tool[@]}" --token-label demo --login --login-type so --so-pin 12345678 --init-pin --new-pin 1234
    "${user[@]}" --keypairgen --key-type rsa:2048 --id 01 --label rsa
    head -c 16384 /dev/urandom > message
    echo 1234 > pin
    printf 'GET / HTTP/1.0\r\n\r\n' > request
    mkdir db
    certutil -N -d sql:db --empty-password
    modutil -dbdir sql:db -force -add p11emu -libfile "$P11EMU_MODULE"
    certutil -S -d sql:db -h demo -f pin -z message -n server -s CN=localhost -x -t ,, -k rsa -g 2048
    modutil -dbdir sql:db -force -default p11emu -slot demo -mechanisms RSA:ECC:AES:SHA1:SHA256:TLS:RANDOM
    ;;
  pkcs11-tool)
    "${user[@]}" --hash -m SHA256 -i message -o digest
    "${user[@]}" --sign --id 01 -m SHA256-RSA-PKCS -i message -o signature
    ;;
  openssl)
    openssl req -engine pkcs11 -keyform engine -new -x509 -subj /CN=localhost -out cert.pem \
      -key 'pkcs11:token=demo;object=rsa;type=private;pin-value=1234'
    ;;
  nss)
    # selfserv listens on every address, so it gets a network of its own.
    exec unshare -rn "$0" nss-alone
    ;;
  nss-alone)
    ip link set lo up
    # A newer NSS would choose ML-KEM, which most devices lack.
    selfserv -d sql:db -n demo:server -f pin -p 4433 -V tls1.3:tls1.3 -I x25519 &
    trap 'kill $!; wait' EXIT
    # One connection only, once the port is open.
    until ss -Hltn | grep -q :4433; do kill -0 $!; sleep 0.05; done
    tstclnt -D -o -h 127.0.0.1 -p 4433 -V tls1.3:tls1.3 -f -A request
    # The server goes on to destroy the connection's keys.
    sleep 1
    ;;
esac
