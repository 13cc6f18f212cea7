#include "emulator/trace/trace_writer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

namespace p11emu {
namespace {

template <class Header>
Header& header_in(const MappedRange& range) {
  return *reinterpret_cast<Header*>(range.bytes().data());
}

// A record lock, which neither a child nor a killed process keeps.
void set_lock(const OpenFile& file, short type) {
  struct flock first_byte = {.l_type = type, .l_whence = SEEK_SET, .l_start = 0, .l_len = 1};
  TEMP_FAILURE_RETRY(fcntl(file.descriptor(), F_SETLKW, &first_byte));
}

// Growing a file past the limit would end the process with SIGXFSZ.
bool is_within_size_limit(std::uint64_t size) {
  rlimit limit{};
  errno = EFBIG;
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

}  // namespace

MappedRange::MappedRange(const OpenFile& file, std::uint64_t offset, std::size_t size) {
  const std::size_t lead = offset % sysconf(_SC_PAGESIZE);
  void* memory = mmap(nullptr, lead + size, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(),
                      static_cast<off_t>(offset - lead));
  if (memory != MAP_FAILED) {
    pages_ = {static_cast<std::uint8_t*>(memory), lead + size};
    bytes_ = pages_.subspan(lead);
    // Cheaper than a fault for each page, and optional.
    madvise(memory, pages_.size(), MADV_POPULATE_WRITE);
  }
}

MappedRange& MappedRange::operator=(MappedRange&& other) noexcept {
  std::swap(pages_, other.pages_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

MappedRange::~MappedRange() {
  if (!pages_.empty()) {
    munmap(pages_.data(), pages_.size());
  }
}

TraceFile::TraceFile(const std::filesystem::path& path) : file_(path, O_RDWR | O_CREAT) {
  const auto cannot_write = [&] {
    return BadTrace(path, "cannot be written: " + std::generic_category().message(errno));
  };
  // If this throws, closing the file lets go of the lock.
  set_lock(file_, F_WRLCK);
  if (file_.size() == 0) {
    const struct {
      TraceHeader header;
      std::array<char, kTraceBlock - sizeof(TraceHeader)> padding{};
    } block;
    if (!is_within_size_limit(sizeof block) ||
        pwrite(file_.descriptor(), &block, sizeof block, 0) != sizeof block) {
      throw cannot_write();
    }
  }
  read_trace_header(file_.descriptor(), path);
  set_lock(file_, F_UNLCK);
  header_ = MappedRange(file_, 0, sizeof(TraceHeader));
  if (header_.bytes().empty()) {
    throw cannot_write();
  }
}

MappedRange TraceFile::claim(std::uint32_t size, std::uint64_t lane) {
  auto& header = header_in<TraceHeader>(header_);
  const std::uint64_t offset = std::atomic_ref(header.claimed).fetch_add(size);
  MappedRange chunk = allocate(offset, size) ? MappedRange(file_, offset, size) : MappedRange();
  if (chunk.bytes().empty()) {
    std::atomic_ref(header.calls_lost).store(1);
    return chunk;
  }
  auto& chunk_header = header_in<ChunkHeader>(chunk);
  chunk_header = {.size = size, .lane = lane == 0 ? offset : lane};
  std::atomic_ref(chunk_header.magic).store(ChunkHeader::kMagic, std::memory_order_release);
  return chunk;
}

// A store into a mapped page that the disk has no room for would be a SIGBUS. Writing zeros
// reserves the room as fallocate would, and leaves pages that take half as long to map.
bool TraceFile::allocate(std::uint64_t offset, std::uint32_t size) const {
  // Not const, which would put them in the module's file.
  static constinit std::array<char, kLargestChunk> zeros{};
  return file_.is_still_ours() && is_within_size_limit(offset + size) &&
         TEMP_FAILURE_RETRY(
             pwrite(file_.descriptor(), zeros.data(), size, static_cast<off_t>(offset))) == size;
}

bool TraceLane::take_new_chunk() {
  if (next_size_ == 0) {
    return false;
  }
  room_ = {};
  chunk_ = file_.claim(next_size_, id_);
  if (chunk_.bytes().empty()) {
    next_size_ = 0;
    return false;
  }
  id_ = header_in<ChunkHeader>(chunk_).lane;
  room_ = chunk_.bytes().subspan(sizeof(ChunkHeader));
  next_size_ = std::min(2 * next_size_, kLargestChunk);
  return true;
}

void TraceLane::commit(const std::uint8_t* end) {
  room_ = room_.subspan(end - room_.data());
  std::atomic_ref(header_in<ChunkHeader>(chunk_).used)
      .store(end - chunk_.bytes().data() - sizeof(ChunkHeader), std::memory_order_release);
}

}  // namespace p11emu
