#include "clients/traces/recording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <set>

#include "clients/process/scratch_folder.h"
#include "clients/traces/spy/import.h"
#include "common/text/quantity.h"

namespace p11emu::clients {
namespace {

constexpr ByteCount kMostPiped = 1024_B * 1024 * 1024 * 4;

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
  ImportedLog imported = import_spy_log(log.seekg(0), converted);
  auto trace = std::make_unique<Trace>(converted);
  if (trace->index().calls == 0) {
    throw ForeignTrace(path, "is not a p11emu trace, nor a log of pkcs11-spy with calls in it");
  }
  return {std::move(trace),           path,
          /*is_spy_log=*/true,        imported.mixes_threads,
          imported.assumes_key_sizes, std::move(imported.notes)};
}

Recording open_either(const std::filesystem::path& path) {
  try {
    return {std::make_unique<Trace>(path), path};
  } catch (const ForeignTrace&) {
    return open_spy_log(path);
  }
}

// A trace is read more than once. The copy has no name, since a log holds PINs.
Recording open_copy(std::istream& input, const std::filesystem::path& name) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> copy(std::tmpfile(), std::fclose);
  std::array<char, BUFSIZ> block{};
  ByteCount size;
  while (copy && input.read(block.data(), block.size()).gcount() > 0) {
    size = size + ByteCount(std::fwrite(block.data(), 1, input.gcount(), copy.get()));
    if (size > kMostPiped) {
      throw BadTrace(name, fmt::format("gives more than {}; name a file", to_text(kMostPiped)));
    }
    if (std::ferror(copy.get()) != 0) {
      break;
    }
  }
  if (!copy || std::ferror(copy.get()) != 0 || std::fflush(copy.get()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot copy standard input to /tmp");
  }
  try {
    Recording recording = open_either(fmt::format("/proc/self/fd/{}", fileno(copy.get())));
    recording.name = name;
    return recording;
  } catch (const BadTrace& bad) {
    throw BadTrace(name, bad.problem());
  }
}

}  // namespace

std::vector<Fact> Recording::facts() const {
  const TraceIndex& index = trace->index();
  const std::string flaws = fmt::format("the trace {}", fmt::join(index.flaws, "; it "));
  // A process, and each of its threads, has a record for every C_Initialize.
  const auto identity = [](const TracedProcess& process) {
    return std::tuple(std::string_view(process.boot), process.id, process.started);
  };
  using Identity = decltype(identity({}));
  std::set<Identity> processes;
  std::ranges::transform(index.processes, std::inserter(processes, processes.end()), identity);
  std::set<std::pair<Identity, std::uint32_t>> threads;
  for (const TracedThread& thread : index.threads) {
    threads.emplace(identity(index.processes[thread.process]), thread.id);
  }
  return {{{"calls", "Calls"}, index.calls},
          {{"processes", "Processes"}, std::uint64_t{processes.size()}},
          {{"threads", "Threads"}, mixes_threads ? Cell() : std::uint64_t{threads.size()}},
          {{"warning", "Warning"}, index.flaws.empty() ? Cell() : Cell(flaws)}};
}

Recording open_recording(const std::filesystem::path& path,
                         const std::optional<std::filesystem::path>& token_dir) {
  Recording recording = path == "-" ? open_copy(std::cin, "standard input") : open_either(path);
  if (token_dir) {
    recording.trace->keep_users_of(*token_dir);
  }
  for (const std::string& flaw : recording.trace->index().flaws) {
    fmt::print(stderr, "p11emu: warning: {}\n", BadTrace(recording.name, flaw).what());
  }
  return recording;
}

}  // namespace p11emu::clients
