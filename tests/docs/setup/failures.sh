# shellcheck shell=bash
make_token demo
start_device instant
install /dev/stdin my-service <<<$'#!/bin/sh\nexec p11emu run -- sleep 300'
make_signer probe
make_signer sign
