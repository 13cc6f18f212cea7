// Twins of modules that others wrote, compared with them on work that the calibration did not see.
#pragma once

#include <string>

#include "tests/benchmarks/targets.h"
#include "tests/support/sandbox.h"

namespace p11emu::test {

// SoftHSM2 behind `p11-kit server`.
void twin_of_p11_kit(Targets& targets);
// tpm2-pkcs11 on swtpm.
void twin_of_tpm(Targets& targets);

// Gives what the script printed.
std::string run_or_throw(const Sandbox& sandbox, const std::string& script);

}  // namespace p11emu::test
