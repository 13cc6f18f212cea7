#!/bin/bash
# Runs the suite pkcs11-check on a scratch token, and judges the results. ./dev conformance calls it.
# Usage: run.sh PYTHON FOLDER_FOR_RESULTS [FILE...], where FILE is such as ckr/test_ckr_sign.py
here=$(realpath "$(dirname "$0")")
python=$(realpath -s "$1")
results=$(realpath -m "$2")
shift 2
unset P11EMU_PROFILE P11EMU_COALESCE P11EMU_TRACE
# shellcheck source-path=SCRIPTDIR source=../../clients/examples/scratch-token.sh
source "$here/../../clients/examples/scratch-token.sh"

suite=$("$python" -c 'import pkcs11_check.testcases as t; print(t.__path__[0])')
if (($#)); then
  files=("${@/#/$suite/}")
else
  # Those left out need downloads or fault injection, or are not about conformance.
  mapfile -t files < <(printf '%s\n' "$suite"/{,ckr/,x509/}test_*.py | grep -Ev \
    '(fuzz|safety|stress|cctv|limbo|interop_openssl|benchmark|fault_inject|null_params|args_bad|hardening)[^/]*$')
fi

mkdir -p "$results"
rm -f "$results/results.json"
# Its status says only that some test failed; judge.py decides which may.
P11TEST_PIN=1234 "${python%/*}/pkcs11-check" test -m "$MODULE" --slot 0 --isolation file -t 60 \
  --ignore-disabled-tests --output json --output-file "$results/results.json" \
  --marker 'not (security or fuzz or fault or stress or subprocess or subprocess_per_test or slow or destructive or surface_audit)' \
  "${files[@]}" >"$results/log" 2>&1 || true
"$python" "$here/judge.py" "$results/results.json" "$here/../../docs/conformance.md" "$@"
