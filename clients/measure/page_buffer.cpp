#include "clients/measure/page_buffer.h"

#include <unistd.h>

#include <algorithm>
#include <new>
#include <stdexcept>

namespace p11emu::clients {

PageBuffer::PageBuffer(ByteCount capacity) : capacity_(capacity) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  memory_.reset(
      static_cast<std::uint8_t*>(std::aligned_alloc(page, (capacity.count() / page + 1) * page)));
  if (!memory_) {
    throw std::bad_alloc();
  }
}

ByteSpan PageBuffer::first(ByteCount size) {
  if (size > capacity_) {
    throw std::length_error("a measurement asked for more than its buffer holds");
  }
  const ByteSpan bytes(memory_.get(), size.count());
  if (size > touched_) {
    std::ranges::fill(bytes.subspan(touched_.count()), 0xA5);
    touched_ = size;
  }
  return bytes;
}

}  // namespace p11emu::clients
