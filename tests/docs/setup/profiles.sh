# shellcheck shell=bash
make_softhsm_token demo
