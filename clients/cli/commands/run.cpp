#include "clients/traces/run.h"

#include <cstdlib>
#include <memory>

#include "clients/cli/commands/commands.h"
#include "emulator/config/settings.h"

namespace p11emu::clients {
namespace {

auto store_in_variable(const char* variable) {
  return [variable](const std::string& value) { setenv(variable, value.c_str(), /*overwrite=*/1); };
}

}  // namespace

Command run_command() {
  const auto request = std::make_shared<RunRequest>();
  return {.name = "run",
          .summary = "Run a program on an emulated device, and summarise its calls",
          .example = "p11emu run --profile usb-token --trace app.trace -- ./my-server --port 8443",
          .options = {{"--profile", "NAME",
                       "The device: a shipped profile or a TOML file (default: P11EMU_PROFILE)",
                       store_in_variable("P11EMU_PROFILE")},
                      {"--backend", "MODULE",
                       "Let this module do the cryptography, in place of the built-in token",
                       store_in_variable("P11EMU_BACKEND")},
                      {"--coalesce", "SIZE", "Gather small updates into requests of this size",
                       [](const std::string& size) {
                         parse_coalesce(size);
                         store_in_variable("P11EMU_COALESCE")(size);
                       }},
                      {"--delay", "on|off",
                       "With off, the device refuses and fails as usual, but takes no time",
                       [](const std::string& choice) {
                         parse_switch(choice);
                         store_in_variable("P11EMU_DELAY")(choice);
                       }},
                      {"--trace", "FILE",
                       "Keep the trace in this file, which replaces an earlier trace",
                       store_in(request->trace)},
                      {"--p11-kit", "",
                       "Register the module with p11-kit for this run, which GnuTLS needs",
                       [request](const std::string& /*flag*/) { request->p11_kit = true; }},
                      {"command", "COMMAND", "The program and its arguments, after --",
                       [request](const std::string& word) { request->command.push_back(word); },
                       /*required=*/true, /*repeats=*/true, /*takes_the_rest=*/true}},
          .takes_html = true,
          .run = [request](const Output& output) { return run_program(*request, output); }};
}

}  // namespace p11emu::clients
