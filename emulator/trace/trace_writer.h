// Records go straight into the mapped file, so no ending of the process can lose them. Writers
// claim chunks with one atomic addition, and hold no lock that a killed one could leave behind.
#pragma once

#include "emulator/trace/layout.h"
#include "emulator/trace/open_file.h"
#include "emulator/trace/records.h"

namespace p11emu {

// Part of a file, writable in memory.
class MappedRange {
 public:
  MappedRange() = default;
  // Empty if it cannot be mapped.
  MappedRange(const OpenFile& file, std::uint64_t offset, std::size_t size);
  MappedRange(MappedRange&& other) noexcept { *this = std::move(other); }
  MappedRange& operator=(MappedRange&& other) noexcept;
  ~MappedRange();

  [[nodiscard]] std::span<std::uint8_t> bytes() const { return bytes_; }

 private:
  std::span<std::uint8_t> pages_;
  std::span<std::uint8_t> bytes_;
};

// A trace that this process adds to, beside any others. Safe from any thread.
class TraceFile {
 public:
  // Makes the file if it is missing or empty. Throws BadTrace, and leaves a foreign file as it is.
  explicit TraceFile(const std::filesystem::path& path);

  // A chunk with its header set, for `lane` or, if that is 0, for a new lane. Empty if there is
  // no space; the file then says that calls were lost.
  MappedRange claim(std::uint32_t size, std::uint64_t lane);

 private:
  [[nodiscard]] bool allocate(std::uint64_t offset, std::uint32_t size) const;

  OpenFile file_;
  MappedRange header_;
};

// A run of records, for one thread at a time. Once it is refused space, it drops them.
class TraceLane {
 public:
  explicit TraceLane(TraceFile& file) : file_(file) {}

  // `what` is a TracedProcess, a ThreadRecord, a TracedCall or the Call of a batch's operation.
  template <class What>
  void write(const What& what) {
    if (room_.size() >= kMostRecordBytes || take_new_chunk()) [[likely]] {
      commit(encoder_.put(what, room_.data()));
    }
  }

  // Set by the first write.
  [[nodiscard]] std::uint64_t id() const { return id_; }

 private:
  bool take_new_chunk();
  void commit(const std::uint8_t* end);

  TraceFile& file_;
  RecordEncoder encoder_;
  MappedRange chunk_;
  std::span<std::uint8_t> room_;
  std::uint64_t id_ = 0;
  // Chunks grow, so that a thread with few calls takes little space. 0 after a refusal.
  std::uint32_t next_size_ = kTraceBlock;
};

}  // namespace p11emu
