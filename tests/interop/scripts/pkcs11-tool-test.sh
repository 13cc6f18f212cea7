#!/bin/bash
# Runs one of pkcs11-tool's own tests. Arguments: its options.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"
make_token
make_key rsa
token "$@"
