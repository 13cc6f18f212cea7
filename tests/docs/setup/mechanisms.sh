# shellcheck shell=bash
# shellcheck disable=SC2154 # From common.sh.
mkdir build
echo "subdirs([[$build/tests/provider/token/mechanisms]])" >build/CTestTestfile.cmake

# The test compares the page with the module, and does not rewrite it.
ctest() { env -u UPDATE_DOCS ctest --no-tests=error --output-on-failure "$@"; }
