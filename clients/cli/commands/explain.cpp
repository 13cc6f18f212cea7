#include <memory>

#include "clients/cli/commands/commands.h"
#include "clients/explain/explanation.h"
#include "emulator/config/settings.h"

namespace p11emu::clients {
namespace {

struct ExplainRequest : OneOperation {
  std::optional<std::string> profile;
};

}  // namespace

Command explain_command() {
  const auto question = std::make_shared<ExplainRequest>();
  std::vector<Option> options = question->options(/*is_required=*/true);
  options.insert(options.begin(),
                 {"--profile", "NAME",
                  "The device: a shipped profile or a TOML file (default: P11EMU_PROFILE)",
                  store_in(question->profile)});
  return {.name = "explain",
          .summary = "Show how long one operation takes on an emulated device, and why",
          .example = "p11emu explain --profile pci-3des --algorithm des3-cbc --bytes 4KiB",
          .options = options,
          .run = [question](const Output& output) {
            output.write(explain(*question, question->profile ? load_profile(*question->profile)
                                                              : read_settings().profile));
            return kExitSuccess;
          }};
}

}  // namespace p11emu::clients
