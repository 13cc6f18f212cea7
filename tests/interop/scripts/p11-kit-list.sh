#!/bin/bash
# Registers the module with p11-kit, lists it, and signs through p11-kit's proxy.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"
# As root, p11-kit reads only the machine's own folder of modules: cover that, for this script alone.
isolate mount
make_token
make_key rsa
mkdir modules
echo "module: $MODULE" >modules/p11emu.module
mount --bind modules "$(pkg-config --variable=p11_module_configs p11-kit-1)"

p11-kit list-modules >listed
MODULE=$(pkg-config --variable=proxy_module p11-kit-1)
token --sign --id 01 --mechanism SHA256-RSA-PKCS --input-file message --output-file signature
verify signature
