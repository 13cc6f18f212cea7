#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace p11emu::test {

struct CommandResult {
  // 128 plus the signal, if one ended the command.
  int status;
  std::string out;
  std::string err;
};

// A scratch folder, and an environment in which p11emu and SoftHSM2 see nothing of the user's.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  [[nodiscard]] std::filesystem::path path(const std::filesystem::path& name = {}) const;
  // Makes the folders on the way, and returns the file's path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view text) const;
  [[nodiscard]] std::string read(const std::filesystem::path& name) const;

  // Sets or unsets an environment variable until the sandbox ends.
  void set(const std::string& variable, const std::optional<std::string>& value);
  // Points P11EMU_PROFILE at a file with this text.
  void use_profile(std::string_view toml);

  // Runs bash in the folder, with -e and pipefail. $MODULE, $P11EMU and $SOFTHSM are set.
  [[nodiscard]] CommandResult run(const std::string& script) const;

 private:
  std::filesystem::path folder_;
  std::map<std::string, std::optional<std::string>> original_variables_;
};

}  // namespace p11emu::test
