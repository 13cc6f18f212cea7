#include <algorithm>
#include <memory>

#include "clients/bench/experiment.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/option_values.h"
#include "common/text/text.h"

namespace p11emu::clients {
namespace {

void add_algorithms(Algorithms& algorithms, const std::string& list) {
  for (const std::string& name : split(list, ",")) {
    const Algorithm algorithm = choose_among(bulk_algorithms(), name);
    if (std::ranges::count(algorithms, algorithm) == 0) {
      algorithms.push_back(algorithm);
    }
  }
}

Command command_for(const std::shared_ptr<BenchSettings>& settings, const Experiment& experiment) {
  std::vector<Option> options = experiment.options;
  std::ranges::move(target_options(settings->target), std::back_inserter(options));
  options.push_back({"--budget", "TIME", "The most time that the whole run may take (default: 20s)",
                     [=](const std::string& text) { settings->budget = parse_lasting(text); }});
  if (!options.front().name.starts_with("--algorithms")) {
    options.push_back(
        {.name = "--algorithms",
         .value = "LIST",
         .help = "The digests, ciphers and HMACs to measure, with commas (default: usually sha256 "
                 "and aes-128-cbc)",
         .store = [=](const std::string& list) { add_algorithms(settings->algorithms, list); },
         .repeats = true});
  }
  return {.name = experiment.name,
          .summary = experiment.summary,
          .example = experiment.example,
          .options = options,
          .takes_html = true,
          .run = [settings, experiment](const Output& output) {
            output.write(run_experiment(experiment, *settings));
            return was_interrupted() ? kExitInterrupted : kExitSuccess;
          }};
}

}  // namespace

Command bench_command() {
  const auto settings = std::make_shared<BenchSettings>();
  Command command = command_for(settings, overview_experiment());
  for (const Experiment& experiment :
       {overhead_experiment(), coalescing_experiment(), dual_experiment(), batch_experiment(),
        alignment_experiment(), protocols_experiment(), concurrency_experiment()}) {
    command.subcommands.push_back(command_for(settings, experiment));
  }
  return command;
}

}  // namespace p11emu::clients
