#pragma once

#include <functional>

#include "provider/interface/arguments.h"
#include "provider/interface/secret_bytes.h"

namespace p11emu {

inline bool overlap(ByteView first, ByteView second) {
  const std::less<> before;
  return before(first.data(), second.data() + second.size()) &&
         before(second.data(), first.data() + first.size());
}

// A dual-function call as two plain updates, each given to `run`. The hash sees the plaintext,
// and only once the cipher has taken it. The caller checks that both operations are active, and
// ends both if this fails with anything but CKR_BUFFER_TOO_SMALL.
template <class RunStep>
Status run_as_two_updates(const args::DualStep& dual, RunStep run) {
  const bool encrypting = dual.cipher == OperationKind::kEncrypt;
  ByteView plaintext = dual.input;
  SecretBytes copy;
  if (encrypting && overlap(dual.input, dual.output.buffer())) {
    copy.assign(dual.input.begin(), dual.input.end());
    plaintext = copy;
  }

  const Status ciphered = run(args::Step{dual.cipher, Part::kUpdate, dual.input, dual.output});
  if (!ciphered.ok() || dual.output.is_size_query()) {
    return ciphered;
  }
  return run(args::Step{dual.hash, Part::kUpdate, encrypting ? plaintext : dual.output.buffer()});
}

}  // namespace p11emu
