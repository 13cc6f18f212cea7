#include "clients/cli/output_options.h"

namespace p11emu::clients {

std::vector<Option> with_output_options(const Command& command, OutputSettings& output) {
  std::vector<Option> options = command.options;
  if (command.run) {
    options.push_back({"--format", "FORMAT",
                       "Print the report as a table (the default), as json or as csv",
                       [&output](const std::string& name) { output.format = parse_format(name); }});
  }
  if (command.takes_html) {
    options.push_back({"--html", "FILE", "Also write the report, with plots, as one HTML file",
                       store_in(output.html)});
  }
  return options;
}

}  // namespace p11emu::clients
