// Any text must become a trace without flaws.
#include <cstdlib>
#include <sstream>

#include "clients/process/scratch_folder.h"
#include "clients/traces/spy/import.h"
#include "emulator/trace/trace.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace p11emu;
  std::istringstream log(std::string(data, data + size));
  const clients::ScratchFolder scratch;
  const std::filesystem::path converted = scratch.path() / "trace";
  clients::import_spy_log(log, converted);
  if (!Trace(converted).index().flaws.empty()) {
    std::abort();
  }
  return 0;
}
