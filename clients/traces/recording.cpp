#include "clients/traces/recording.h"

#include <fmt/format.h>

#include <fstream>

#include "clients/module/scratch_folder.h"
#include "clients/traces/spy/import.h"

namespace p11emu::clients {
namespace {

Recording open_spy_log(const std::filesystem::path& path) {
  std::ifstream log(path, std::ios::binary);
  // The spy's first lines are text, so a large binary file is refused at once.
  std::string front(64, '\0');
  front.resize(log.readsome(front.data(), std::ssize(front)));
  if (front.find('\0') != std::string::npos) {
    throw ForeignTrace(
        path,
        "is not a p11emu trace, nor a log of pkcs11-spy; if it is compressed, unpack it, "
        "and if it is a log in UTF-16, save it as UTF-8");
  }
  const ScratchFolder scratch;
  const std::filesystem::path converted = scratch.path() / "trace";
  std::vector<std::string> notes = import_spy_log(log.seekg(0), converted);
  auto trace = std::make_unique<Trace>(converted);
  if (trace->index().calls == 0) {
    throw ForeignTrace(path, "is not a p11emu trace, nor a log of pkcs11-spy with calls in it");
  }
  return {std::move(trace), /*is_spy_log=*/true, std::move(notes)};
}

Recording open_either(const std::filesystem::path& path) {
  try {
    return {std::make_unique<Trace>(path)};
  } catch (const ForeignTrace&) {
    return open_spy_log(path);
  }
}

}  // namespace

std::vector<Fact> Recording::facts() const {
  const TraceIndex& index = trace->index();
  const std::string flaws = fmt::format("the trace {}", fmt::join(index.flaws, "; it "));
  return {{{"calls", "Calls"}, index.calls},
          {{"processes", "Processes"}, std::uint64_t{index.processes.size()}},
          {{"threads", "Threads"}, std::uint64_t{index.threads.size()}},
          {{"warning", "Warning"}, index.flaws.empty() ? Cell() : Cell(flaws)}};
}

Recording open_recording(const std::filesystem::path& path) {
  Recording recording = open_either(path);
  for (const std::string& flaw : recording.trace->index().flaws) {
    fmt::print(stderr, "p11emu: warning: {}\n", BadTrace(path, flaw).what());
  }
  return recording;
}

}  // namespace p11emu::clients
