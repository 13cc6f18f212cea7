#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>

#include "clients/cli/commands/commands.h"
#include "clients/papers/papers.h"
#include "clients/papers/papers_report.h"
#include "common/text/text.h"

namespace p11emu::clients {
namespace {

std::string paper_names() {
  std::vector<std::string_view> names;
  std::ranges::transform(papers(), std::back_inserter(names), &Paper::name);
  return fmt::format("{}", fmt::join(names, ", "));
}

// By its name, or by one of its authors.
const Paper& find_paper(const std::string& given) {
  const std::string name = lower_case(given == "Menascé" || given == "menascé" ? "menasce" : given);
  const auto found = std::ranges::find_if(papers(), [&](const Paper& paper) {
    return paper.name == name || std::ranges::count(split(paper.name, "-"), name) != 0;
  });
  if (found == papers().end()) {
    throw UsageError(fmt::format("expected one of {}, found {}", paper_names(), in_quotes(given)));
  }
  return *found;
}

}  // namespace

Command reproduce_command() {
  const auto chosen = std::make_shared<std::vector<const Paper*>>();
  return {
      .name = "reproduce",
      .summary = "Run the experiments of five papers, and compare their figures with the model's",
      .example = "p11emu reproduce gutmann --html gutmann.html",
      .options = {{"paper", "PAPER",
                   fmt::format("The papers to reproduce, from {} (default: all)", paper_names()),
                   [chosen](const std::string& name) { chosen->push_back(&find_paper(name)); },
                   /*required=*/false, /*repeats=*/true}},
      .takes_html = true,
      .run = [chosen](const Output& output) {
        output.write(reproduce(*chosen));
        return kExitSuccess;
      }};
}

}  // namespace p11emu::clients
