// Any text must become a trace without flaws.
#include <cstdlib>
#include <sstream>

#include "clients/traces/scratch_file.h"
#include "clients/traces/spy/import.h"
#include "emulator/trace/trace.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace p11emu;
  std::istringstream log(std::string(data, data + size));
  const clients::ScratchFile converted;
  clients::import_spy_log(log, converted.path());
  if (!Trace(converted.path()).index().flaws.empty()) {
    std::abort();
  }
  return 0;
}
