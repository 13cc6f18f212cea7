#pragma once

#include <filesystem>
#include <string_view>

namespace p11emu::clients {

// A file that is replaced whole or not at all.
class Destination {
 public:
  // Throws if the file could not be written, so that no measurement is made in vain. It leaves
  // nothing behind.
  explicit Destination(const std::filesystem::path& path);

  void write(std::string_view text) const;
  // With links followed.
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  void write_beside(std::string_view text, bool replace) const;
  [[noreturn]] void fail(int error) const;

  std::filesystem::path named_;
  std::filesystem::path path_;
};

}  // namespace p11emu::clients
