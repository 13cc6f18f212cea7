// One run of the command under one profile, on tokens of its own.
#pragma once

#include <filesystem>

#include "clients/process/scratch_folder.h"
#include "clients/report/status_line.h"
#include "clients/traces/check/running/repeated_command.h"
#include "clients/traces/recording.h"
#include "emulator/profile.h"

namespace p11emu::clients {

struct Trial {
  CommandEnding ending;
  // Its file is gone, and stays readable.
  Recording recording;
  // What the command was given for P11EMU_PROFILE and P11EMU_TOKEN_DIR.
  std::string profile;
  std::filesystem::path token_dir;
};

class Trials {
 public:
  // Copies the tokens now, so that all runs start alike. With `keep`, that folder gets each run's
  // trace and output.
  Trials(std::vector<std::string> command, const std::filesystem::path& tokens,
         std::optional<std::filesystem::path> keep);

  [[nodiscard]] bool has_tokens() const { return !is_empty(scratch_.path() / "original"); }

  // `label` is for the line of progress, and `name` for the files that are kept.
  Trial run(const Profile& profile, Duration limit, const std::string& label, std::string name);

 private:
  // First, since it must see standard input before any other descriptor is opened.
  RepeatedCommand command_;
  ScratchFolder scratch_;
  std::optional<std::filesystem::path> keep_;
  StatusLine status_;
  std::size_t runs_ = 0;
};

}  // namespace p11emu::clients
