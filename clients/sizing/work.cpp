#include "clients/sizing/work.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "clients/explain/explanation.h"
#include "clients/measure/steps/modelled_calls.h"
#include "clients/sizing/trace_mix.h"
#include "clients/traces/wording.h"
#include "common/text/quantity.h"
#include "common/text/text.h"
#include "emulator/judging/algorithm_refusal.h"
#include "emulator/judging/judge.h"
#include "emulator/queueing/routes.h"
#include "emulator/replay/replay.h"
#include "emulator/unpriced.h"

namespace p11emu::clients {
namespace {

// With the operations of its batches.
constexpr std::uint64_t kMostCallsInRequest = 200'000;

template <class Visit>
void for_each_call(Mix& mix, Visit visit) {
  for (Job& job : mix) {
    for (auto& [call, batch] : job.calls) {
      visit(call);
      std::ranges::for_each(batch, visit);
    }
  }
}

// A service's private key outlasts it, and some devices take longer with such a key.
Mix with_stored_private_keys(Mix mix) {
  for_each_call(mix, [](Call& call) {
    Operation& operation = call.operation;
    operation.token_key = operation.algorithm.family() == Family::kPublicKey &&
                          (operation.role == Role::kSign || operation.role == Role::kDecrypt);
  });
  return mix;
}

Workload only_case(const std::string& name_or_path, const Parameters& changes) {
  std::vector<Workload> cases = load_workload(name_or_path, changes);
  for (const auto& [name, value] : changes) {
    if (const std::set<std::string>& known = cases.front().parameter_names; !known.contains(name)) {
      throw UsageError(fmt::format("--parameter: this workload has no {}; it has: {}",
                                   in_quotes(name), fmt::join(known, ", ")));
    }
  }
  if (cases.size() > 1) {
    throw UsageError(
        fmt::format("this workload has {} cases: choose one with --parameter, as in {}",
                    cases.size(), cases.front().variant));
  }
  return std::move(cases.front());
}

// An algorithm or a workload names no mechanism, so it takes any that the device accepts.
const rules::Rule* fit_to_device(const rules::Rulebook& rulebook, Call& call) {
  if (call.kind == CallKind::kUpdate || call.kind == CallKind::kDualUpdate) {
    Call whole{.kind = CallKind::kSingle, .operation = call.operation};
    if (choose_mechanism(rulebook, whole) == nullptr) {
      call.operation.mechanism = whole.operation.mechanism;
    }
    return decide_recorded(rulebook, call).rule;
  }
  if (call.kind != CallKind::kSingle && call.kind != CallKind::kFinal) {
    return nullptr;
  }
  Call whole{
      .kind = CallKind::kSingle, .operation = call.operation, .in = call.in, .out = call.out};
  if (call.kind == CallKind::kFinal) {
    whole.in = {kSmallestSize};
  }
  const rules::Rule* rule = choose_mechanism(rulebook, whole);
  call.function = whole.function;
  call.operation.mechanism = whole.operation.mechanism;
  return rule != nullptr || call.second.role == Role::kOther
             ? rule
             : refusal_of_algorithm(
                   rulebook, {.kind = CallKind::kSingle, .operation = call.second, .in = call.in});
}

void judge_calls(const Profile& profile, WorkOnDevice& on) {
  const rules::Rulebook rulebook(profile);
  // A workload repeats a few calls many times, and choosing a mechanism is slow.
  std::vector<std::pair<Call, Call>> fitted;
  for_each_call(on.mix, [&](Call& call) {
    constexpr std::size_t kMostRemembered = 64;
    if (const auto known = std::ranges::find(fitted, call, &std::pair<Call, Call>::first);
        known != fitted.end()) {
      call = known->second;
      return;
    }
    const Call given = call;
    if (const rules::Rule* rule = fit_to_device(rulebook, call); refuses(rule) && !on.obstacle) {
      on.obstacle = not_supported_as_asked(profile, call, text_of(*rule));
    }
    if (fitted.size() < kMostRemembered) {
      fitted.emplace_back(given, call);
    }
  });
}

// As `predict` does, but for sessions, of which the service has its own number.
void judge_trace(const Profile& profile, const Recording& recording, WorkOnDevice& on) {
  Scenario scenario{.profile = profile, .key_sizes_are_assumed = recording.assumes_key_sizes};
  scenario.profile.faults.clear();
  const Prediction replayed = replay(*recording.trace, scenario);
  for (const auto& [kind, calls] : replayed.refusals.kinds()) {
    if (kind.function != Function::C_OpenSession && kind.rule != "idle-timeout") {
      on.obstacle = fmt::format("{} would refuse the trace's {}. {}", profile.name,
                                function_name(kind.function),
                                rule_sentence({kind.rule, calls.why, calls.instead, calls.source}));
      return;
    }
  }
  if (replayed.never_done > 0) {
    on.notes.push_back(fmt::format(
        "The traced device refused {} that {} may accept, and their work is missing. Record with "
        "profile none.",
        calls_text(replayed.never_done), profile.name));
  }
}

void check_prices(const Profile& profile, WorkOnDevice& on) {
  UnpricedWork unpriced;
  bool has_priced_work = false;
  std::set<std::string> stretched;
  for_each_call(on.mix, [&](const Call& call) {
    const bool is_priced = !unpriced.note(profile, call);
    if (!is_priced || (call.kind != CallKind::kSingle && call.kind != CallKind::kFinal)) {
      return;
    }
    has_priced_work = true;
    const Algorithm algorithm = call.operation.algorithm;
    const std::uint32_t bits = call.operation.key_bits;
    const Curve& per_op = profile[algorithm].per_op;
    if (algorithm.family() == Family::kPublicKey && bits != 0 && !per_op.empty() &&
        !per_op.contains(0) && (bits < per_op.begin()->first || bits > per_op.rbegin()->first)) {
      stretched.insert(fmt::format("{} at {} bits", algorithm.name(), bits));
    }
  });
  using Gravity = UnpricedWork::Gravity;
  if (unpriced.gravity() >= (has_priced_work ? Gravity::kDeviceWork : Gravity::kHostWork)) {
    on.obstacle = fmt::format(
        "{} does not price {}, so its time is unknown. Give it a price with --set, or measure the "
        "device with 'p11emu calibrate'.",
        profile.name, cell_text(unpriced_names(unpriced)));
  } else if (!unpriced.empty()) {
    on.notes.push_back(unpriced_note(profile, unpriced));
  }
  if (!stretched.empty()) {
    on.is_extrapolated = true;
    on.notes.push_back(
        fmt::format("{} has no figure for {}: the time is extrapolated from other key sizes.",
                    profile.name, fmt::join(stretched, ", ")));
  }
}

}  // namespace

RequestWork work_of_operation(const OneOperation& operation) {
  Job job;
  for (const Call& call : operation.calls()) {
    job.calls.push_back({call});
  }
  const Operation& last = job.calls.back().call.operation;
  std::string name(last.algorithm.name());
  if (last.algorithm.family() == Family::kPublicKey && last.key_bits != 0) {
    name += fmt::format(" with a {}-bit key", last.key_bits);
  } else if (operation.bytes) {
    name += " of " + to_text(*operation.bytes);
  }
  return {name, with_stored_private_keys({job})};
}

RequestWork work_of_workload(const std::string& name_or_path, const Parameters& changes) {
  const Workload workload = only_case(name_or_path, changes);
  Job job;
  std::uint64_t count = 0;
  for (const auto& [step, times] : workload.steps) {
    count += std::min(times, kMostCallsInRequest + 1) * (step.operations() + step.updates);
    if (count > kMostCallsInRequest) {
      throw TooMuchToSimulate(
          fmt::format("one run of {} has more than {} operations: size a smaller piece of the work",
                      workload.name, kMostCallsInRequest));
    }
    const std::vector<JobCall> calls = calls_of_step(step);
    for (std::uint64_t done = 0; done < times; ++done) {
      job.calls.insert(job.calls.end(), calls.begin(), calls.end());
    }
  }
  return {"one run of " + workload.name, with_stored_private_keys({job})};
}

RequestWork work_of_trace(const std::string& path, std::span<const Replacement> replacements) {
  Recording recording = open_recording(path);
  replace_keys(recording, replacements);
  TraceMix found = mix_of_trace(*recording.trace);
  if (found.mix.empty()) {
    throw BadTrace(recording.name, "has no cryptographic operation to take a mix from");
  }
  RequestWork work{
      fmt::format("one of the {} operations in {}", found.operations, recording.name.string()),
      std::move(found.mix), std::nullopt, recording.notes};
  if (found.calls_left_out > 0) {
    work.notes.push_back(fmt::format(
        "The mix leaves out {} that threads made before their first operation or after their last.",
        calls_text(found.calls_left_out)));
  }
  work.recording = std::move(recording);
  return work;
}

WorkOnDevice work_on_device(const RequestWork& work, const Profile& profile) {
  WorkOnDevice on{work.mix};
  if (work.recording) {
    judge_trace(profile, *work.recording, on);
  } else {
    judge_calls(profile, on);
  }
  if (!on.obstacle) {
    check_prices(profile, on);
  }
  return on;
}

}  // namespace p11emu::clients
