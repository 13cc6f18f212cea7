#include "clients/calibrate/timing/workshop.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "clients/module/keys/cloud_kms.h"
#include "clients/module/keys/key_sizes.h"
#include "clients/module/module_error.h"

namespace p11emu::clients {
namespace {

// A sample must be above zero to be read back.
constexpr Duration kShortestSample{1};
// Of the budget. A smaller overrun is no more than the host's noise.
constexpr double kLeastOverrun = 0.05;
// A search or a new session may take this many times as long as a small operation.
constexpr double kSlowestManagement = 8;

}  // namespace

bool Workshop::attempt(std::string_view subject, const std::function<bool()>& measure) {
  if (lookout.is_fatal(subject)) {
    missing.emplace_back(subject, "the module crashed or hung");
    return false;
  }
  const Lookout::Watch watch(lookout, subject);
  const Instant deadline = budget.now() + budget.remaining();
  bool is_measured = false;
  try {
    is_measured = measure();
    if (!is_measured) {
      missing.emplace_back(subject, kOutOfBudget);
    }
  } catch (const ModuleError& error) {
    missing.emplace_back(subject, error.what());
    bench.session().abandon_operations();
  }
  if (const Duration overrun = budget.now() - deadline;
      overrun > budget.length() * kLeastOverrun && !was_interrupted()) {
    note(fmt::format(
        "The budget was overrun by {} in measuring {}: a call took far longer than those before "
        "it, and PKCS#11 cannot cut one short.",
        cell_text(overrun), subject));
  }
  return is_measured;
}

void Workshop::note_missing() {
  while (!missing.empty()) {
    const std::string why = missing.front().second;
    std::vector<std::string> subjects;
    for (const auto& [subject, reason] : missing) {
      if (reason == why) {
        subjects.push_back(subject);
      }
    }
    std::erase_if(missing, [&](const auto& each) { return each.second == why; });
    if (why != kOutOfBudget || !was_interrupted()) {
      note(fmt::format("Not measured: {}, as {}.", fmt::join(subjects, ", "), why));
    }
  }
}

bool Workshop::wants(CK_MECHANISM_TYPE mechanism) const {
  return !measures_all || lists(mechanism);
}

bool Workshop::lists(CK_MECHANISM_TYPE mechanism) const {
  const Token& token = connection.token();
  CK_MECHANISM_INFO info{};
  return connection.module()->C_GetMechanismInfo(
             token.slot, cloud_kms::mechanism_for(token, mechanism), &info) == CKR_OK;
}

bool Workshop::allows_new_calls(std::size_t count) const {
  return budget.allows(small_operation * kSlowestManagement * static_cast<double>(count));
}

bool Workshop::has_samples(Algorithm algorithm, std::uint32_t key_bits) const {
  return std::ranges::any_of(found.samples.rows, [&](const Sample& row) {
    return row.algorithm == algorithm && row.key_bits == key_bits;
  });
}

void Workshop::keep_samples(const Sampler& sampler, Sampler::Id id, Sample like) {
  like.interval = sampler.summary(id).interval;
  keep_samples(sampler.samples(id), like);
}

void Workshop::keep_samples(const std::vector<Duration>& times, Sample like) {
  like.interval = like.interval.value_or(summarise(times, times).interval);
  for (const Duration time : times) {
    like.time = std::max(time, kShortestSample);
    found.samples.rows.push_back(like);
  }
}

Rota Workshop::new_rota() {
  return {budget, lookout, [this](const std::string& subject, const std::string& why) {
            note(fmt::format("Timed only at first: {}, as then {}.", subject, why));
            bench.session().abandon_operations();
          }};
}

std::string subject_of(const Step& step) {
  const std::string_view action = step.action == Action::kUnwrap ? "unwrapping by "
                                  : step.action == Action::kWrap ? "wrapping by "
                                  : step.action == Action::kDerive && step.algorithm != "hkdf"
                                      ? "deriving by "
                                      : "";
  return fmt::format("{}{}{}", action, step.algorithm.name(),
                     step.uses_key_pair() && step.algorithm.parameter_set() == nullptr
                         ? " with " + key_name(key_type_for(step.algorithm), step.key_bits)
                         : "");
}

Variant Workshop::whole_operation(Algorithm algorithm, ByteCount size) {
  return {bench.on_module(step_of(algorithm, size))};
}

}  // namespace p11emu::clients
