#pragma once

#include <sys/mman.h>

#include <cerrno>
#include <memory>
#include <new>
#include <system_error>
#include <type_traits>

namespace p11emu::clients {

// One value for this process and all that are forked from it later. It outlasts their crashes.
template <class Value, class... Arguments>
std::shared_ptr<Value> shared_with_workers(const Arguments&... arguments) {
  static_assert(std::is_trivially_destructible_v<Value>);
  void* memory =
      mmap(nullptr, sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(), "cannot share memory with workers");
  }
  return {new (memory) Value(arguments...), [](Value* value) { munmap(value, sizeof *value); }};
}

}  // namespace p11emu::clients
