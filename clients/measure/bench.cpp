#include "clients/measure/bench.h"

#include <fmt/core.h>

#include <algorithm>

#include "clients/measure/contention.h"
#include "clients/measure/operations.h"
#include "clients/measure/size_ladder.h"

namespace p11emu::clients {

Bench::Bench(const Connection& connection, const std::optional<KeyUri>& key, Algorithms requested,
             const Budget& whole_budget)
    : connection_(connection),
      keys_(connection.session(), key),
      requested_(std::move(requested)),
      input_(kLargestSize),
      output_(kLargestSize + kOutputSlack),
      progress_(whole_budget) {
  const auto fits = [this](const BulkAlgorithm* row) { return keys_.named_key_fits(*row); };
  std::vector<std::string> unused_notes;
  if (key && std::ranges::none_of(algorithms(unused_notes), fits)) {
    throw UsageError(
        "--key fits none of the algorithms: name one of its type and size with --algorithms");
  }
}

CK_OBJECT_HANDLE Bench::key_for(const BulkAlgorithm& algorithm) { return keys_.key_for(algorithm); }

Algorithms Bench::algorithms(std::vector<std::string>& notes) const {
  if (!requested_.empty()) {
    return requested_;
  }
  return {&algorithm(Family::kDigest, notes), &algorithm(Family::kCipher, notes)};
}

const BulkAlgorithm& Bench::algorithm(Family family, std::vector<std::string>& notes) const {
  if (const auto requested = std::ranges::find(requested_, family, &BulkAlgorithm::family);
      requested != requested_.end()) {
    return **requested;
  }
  const auto all = bulk_algorithms();
  const auto first_that = [&](const auto& suits) {
    return std::ranges::find_if(
        all, [&](const BulkAlgorithm& row) { return row.family == family && suits(row); });
  };
  if (const auto named = first_that([&](const auto& row) { return keys_.named_key_fits(row); });
      named != all.end()) {
    return *named;
  }
  const auto usual = std::ranges::find(all, family, &BulkAlgorithm::family);
  const auto offered = first_that([&](const auto& row) { return offers(row); });
  if (offered == all.end() || offered == usual) {
    return *usual;
  }
  notes.push_back(
      fmt::format("The module does not offer {}, so {} stands in.", usual->name, offered->name));
  return *offered;
}

ByteSpan Bench::output(ByteCount input_size) { return output_.first(input_size + kOutputSlack); }

Sampler Bench::sampler(std::string task, const Budget& budget) {
  progress_.begin(std::move(task));
  return Sampler(budget, {[this] { return connection_.module().statistics(); },
                          [this] { progress_.update(); }, time_queued_for_processor});
}

bool Bench::offers(const BulkAlgorithm& algorithm) const {
  CK_MECHANISM_INFO info{};
  return session()->C_GetMechanismInfo(connection_.token().slot, algorithm.type, &info) == CKR_OK;
}

std::vector<Name> with_summary_columns(std::vector<Name> before) {
  before.insert(before.end(), {{"seconds", "median"},
                               {"low_seconds", "95% from"},
                               {"high_seconds", "to"},
                               {"minimum_seconds", "minimum"},
                               {"p99_seconds", "p99"},
                               {"samples", "samples"},
                               {"requests", "requests"}});
  return before;
}

std::vector<Cell> with_summary_cells(std::vector<Cell> before, const Summary& summary) {
  before.insert(before.end(),
                {summary.median, summary.interval.low, summary.interval.high, summary.minimum,
                 summary.p99, summary.samples, or_empty(summary.requests)});
  return before;
}

}  // namespace p11emu::clients
