# shellcheck shell=bash
start_device pci-3des
