#include "clients/commands/commands.h"

namespace p11emu::clients {

Command all_commands() {
  return {.name = "p11emu",
          .summary = "Measures PKCS#11 modules, and explains emulated devices",
          .example = "p11emu bench --profile pci-3des --html report.html",
          .subcommands = {
              bench_command(),
              explain_command(),
              profiles_command(),
          }};
}

}  // namespace p11emu::clients
