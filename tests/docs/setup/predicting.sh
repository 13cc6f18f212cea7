# shellcheck shell=bash
# shellcheck disable=SC2154 # From common.sh.
cp "$checkout/clients/examples/clients.sh" .
# The page's real-time figures are not compared, so any program that signs stands in for its server.
install /dev/stdin my-server <<'END'
#!/bin/sh
exec ./clients.sh pkcs11-tool
END
