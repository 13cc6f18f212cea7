#include "clients/manage/profiles/algorithms_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/cryptoki/algorithm.h"

namespace p11emu::clients {

Report describe_algorithms() {
  Table table{{"algorithms", "Names"}, {{"name", "name"}, {"broader", "is a kind of"}}};
  for (const Algorithm algorithm : Algorithm::all()) {
    std::vector<std::string_view> broader;
    for (const Algorithm each : algorithm.lookup_order()) {
      if (each != algorithm) {
        broader.push_back(each.name());
      }
    }
    table.rows.push_back({std::string(algorithm.name()),
                          broader.empty() ? Cell() : fmt::to_string(fmt::join(broader, ", "))});
  }
  return {.name = {"algorithms", "Algorithms"},
          .tables = {table},
          .findings = {fmt::format("Profiles and commands know {} algorithms. A profile that gives "
                                   "a price to a broad one, such as aes, prices all its kinds.",
                                   table.rows.size())}};
}

}  // namespace p11emu::clients
