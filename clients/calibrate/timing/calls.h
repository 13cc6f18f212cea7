// Management calls, as things to time.
#pragma once

#include "clients/calibrate/timing/workshop.h"
#include "clients/module/module_error.h"

namespace p11emu::clients {

struct NamedCall {
  Function function;
  std::function<CK_RV()> call;

  void operator()() const {
    if (const CK_RV result = call(); result != CKR_OK) {
      throw ModuleError(function_name(function), result);
    }
  }
};

// It keeps references to `session` and its arguments.
#define P11EMU_NAMED_CALL(function, ...)                               \
  NamedCall {                                                          \
    Function::function, [&] { return session->function(__VA_ARGS__); } \
  }

// Gives calls that only work one after the other a first turn, or notes why it cannot.
void enter_calls(Workshop& shop, Rota& rota, std::vector<EnteredCalls>& entered,
                 const std::vector<NamedCall>& sequence, std::size_t most_turns);

}  // namespace p11emu::clients
