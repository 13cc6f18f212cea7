#include "tests/support/paths.h"

namespace p11emu::test {

std::filesystem::path source_path(const std::filesystem::path& relative) {
  return SOURCE_DIR / relative;
}
std::filesystem::path build_path(const std::filesystem::path& relative) {
  return BUILD_DIR / relative;
}
std::filesystem::path module_path() { return build_path("libp11emu.so"); }
std::filesystem::path command_path() { return build_path("p11emu"); }
std::filesystem::path softhsm_path() { return SOFTHSM_MODULE; }

}  // namespace p11emu::test
