# shellcheck shell=bash
make_softhsm_token demo
export P11EMU_PIN=1234
echo 'extends = "pci-3des"' >my-device.toml
