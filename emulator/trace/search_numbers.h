#pragma once

#include <cstdint>
#include <unordered_map>

namespace p11emu {

// Gives a process's searches the same number if they have the same template. A trace holds the
// number, since even a hash of the template could give a secret attribute away.
class SearchNumbers {
 public:
  static constexpr std::size_t kMost = 65536;

  // From 1; 0 for a new template once there are kMost.
  std::uint64_t of(std::size_t template_hash) {
    if (numbers_.size() == kMost && !numbers_.contains(template_hash)) {
      return 0;
    }
    return numbers_.try_emplace(template_hash, numbers_.size() + 1).first->second;
  }

 private:
  std::unordered_map<std::size_t, std::uint64_t> numbers_;
};

}  // namespace p11emu
