// Single calls: those that do nothing, the steps of an operation, sessions and logging in.
#include "clients/calibrate/timing/calls.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/resource.h>

#include <algorithm>
#include <memory>

namespace p11emu::clients {
namespace {

constexpr double kStepTolerance = 0.004;
// A device may log each one.
constexpr std::size_t kTurnsForLogin = 40;
constexpr int kCallsToWatch = 20;

// Times one of several calls that only work one after the other.
template <class Call>
Variant within(const std::vector<Call>& sequence, std::size_t timed, double tolerance) {
  const auto run = [sequence](std::size_t from, std::size_t to) {
    for (std::size_t index = from; index < to; ++index) {
      sequence[index]();
    }
  };
  return {.operation = sequence[timed],
          .tolerance = tolerance,
          .before_each = std::bind_front(run, 0, timed),
          .after_each = std::bind_front(run, timed + 1, sequence.size())};
}

// Whether this thread gives up the processor for most runs of the call.
bool waits_for_another_process(const Performance& call) {
  const auto switches = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
  };
  const auto before = switches();
  repeated(call, kCallsToWatch)();
  return switches() - before > kCallsToWatch * 3 / 4;
}

}  // namespace

bool time_idle(Workshop& shop, const Budget& budget) {
  const Session& session = shop.bench.session();
  CK_INFO info{};
  CK_SESSION_INFO session_info{};
  Sampler sampler = shop.bench.sampler("calls that do nothing", budget);
  // A driver may ask the device in either one.
  const Performance about_library = P11EMU_NAMED_CALL(C_GetInfo, &info);
  const Performance about_session =
      P11EMU_NAMED_CALL(C_GetSessionInfo, session.handle(), &session_info);
  const auto first = sampler.add({about_library, kStepTolerance}, {});
  const auto second = sampler.add({about_session, kStepTolerance}, shop.small_operation);
  if (!first) {
    return false;
  }
  sampler.refine();
  Duration& call = shop.found.timings.call;
  call = std::min(sampler.summary(*first).median, sampler.summary(second.value_or(*first)).median);
  if (shop.budget.allows(sampler.summary(second.value_or(*first)).median * kCallsToWatch * 4) &&
      waits_for_another_process(about_library) && waits_for_another_process(about_session)) {
    shop.found.timings.every_call_waits = true;
    call = {};
  }
  for (const Swept& swept : shop.swept) {
    call = std::min(call, swept.smallest() / 2);
  }
  return true;
}

bool time_init_and_update(Workshop& shop, const Swept& swept, const Budget& budget) {
  const Algorithm algorithm = swept.algorithm;
  const Step step = step_of(algorithm, kSmallestSize);
  const ByteSpan in = shop.bench.buffers().input(step);
  const ByteSpan out = shop.bench.buffers().output(step);
  OperationCalls calls(step, shop.bench.keys());
  const Performance init = [&] { calls.begin(); };
  const Performance single = [&] { calls.single(in, out); };
  const Performance update = [&] { calls.update(in, out); };
  const Performance end = [&] { calls.finish(out); };

  Sampler sampler = shop.bench.sampler("the steps of an operation", budget);
  const Duration expected = swept.smallest();
  Variant both = shop.whole_operation(algorithm, kSmallestSize);
  both.tolerance = kStepTolerance;
  const auto whole_id = sampler.add(both, expected * 4);
  const auto init_id =
      sampler.add(within(std::vector{init, single}, 0, kStepTolerance), expected * 3);
  if (!whole_id || !init_id) {
    return false;
  }
  std::optional<Sampler::Id> update_id;
  try {
    update_id =
        sampler.add(within(std::vector{init, update, end}, 1, kStepTolerance), expected * 2);
  } catch (const ModuleError& error) {
    if (!error.is_refusal()) {
      throw;
    }
    shop.found.timings.multipart = error.result() != CKR_FUNCTION_NOT_SUPPORTED;
    // The refusal may have left the operation open.
    shop.bench.session().abandon_operations();
  }
  sampler.refine();

  const auto median = [&](Sampler::Id id) { return sampler.summary(id).median; };
  ModuleTimings& timings = shop.found.timings;
  timings.steps = {algorithm, median(*init_id), median(*whole_id),
                   update_id ? std::optional(median(*update_id)) : std::nullopt};
  timings.call = std::min(timings.call, timings.steps->init);
  return true;
}

void enter_calls(Workshop& shop, Rota& rota, std::vector<EnteredCalls>& entered,
                 const std::vector<NamedCall>& sequence, std::size_t most_turns) {
  std::vector<Function> functions;
  std::ranges::transform(sequence, std::back_inserter(functions), &NamedCall::function);
  std::vector<std::string> names;
  std::ranges::transform(functions, std::back_inserter(names), function_name);
  const std::string subject = fmt::format("{}", fmt::join(names, ", "));
  shop.attempt(subject, [&] {
    if (!shop.allows_new_calls(sequence.size())) {
      return false;
    }
    entered.push_back(
        {functions, rota.add(subject, rota.timed({sequence.begin(), sequence.end()}), most_turns)});
    return true;
  });
}

void enter_plain_calls(Workshop& shop) {
  struct Results {
    CK_SESSION_HANDLE other;
    CK_SESSION_INFO session;
    CK_SLOT_INFO slot;
    CK_TOKEN_INFO token;
  };
  const Session& session = shop.bench.session();
  const CK_SLOT_ID slot = shop.connection.token().slot;
  const CK_FLAGS flags = CKF_SERIAL_SESSION | shop.connection.session_flags();
  const auto got = std::make_shared<Results>();
  using enum Function;
  const std::vector<std::vector<NamedCall>> sequences = {
      {{C_OpenSession,
        [=, &session] {
          return session->C_OpenSession(slot, flags, nullptr, nullptr, &got->other);
        }},
       {C_CloseSession, [=, &session] { return session->C_CloseSession(got->other); }}},
      {{C_GetSessionInfo,
        [=, &session] { return session->C_GetSessionInfo(session.handle(), &got->session); }}},
      {{C_GetSlotInfo, [=, &session] { return session->C_GetSlotInfo(slot, &got->slot); }}},
      {{C_GetTokenInfo, [=, &session] { return session->C_GetTokenInfo(slot, &got->token); }}}};
  for (const std::vector<NamedCall>& sequence : sequences) {
    enter_calls(shop, shop.rota, shop.entered_calls, sequence, Rota::kTurnsForRoughTail);
  }
}

void time_login(Workshop& shop, const Budget& budget) {
  const Connection& connection = shop.connection;
  if (!connection.has_pin()) {
    shop.note("Not measured: C_Login, as no PIN was given.");
    return;
  }
  const Session& session = shop.bench.session();
  const auto log_in = [&]() -> CK_RV {
    connection.log_in();
    return CKR_OK;
  };
  Rota rota = shop.new_rota();
  std::vector<EnteredCalls> entered;
  try {
    enter_calls(shop, rota, entered,
                {P11EMU_NAMED_CALL(C_Logout, session.handle()), {Function::C_Login, log_in}},
                kTurnsForLogin);
    rota.run(budget);
  } catch (const std::runtime_error& error) {
    shop.note(
        fmt::format("Not measured: C_Login, as the PIN worked only at first: {}.", error.what()));
    return;
  }
  keep_calls(shop, rota, entered);
}

void keep_calls(Workshop& shop, const Rota& rota, std::span<const EnteredCalls> entered) {
  auto& management = shop.found.timings.management;
  for (const EnteredCalls& each : entered) {
    for (std::size_t lap = 0; lap < each.functions.size(); ++lap) {
      CallTiming& timing =
          management.try_emplace(each.functions[lap], CallTiming{rota.times(each.id, lap)})
              .first->second;
      if (each.is_for_token_object) {
        timing.with_token_object = rota.median(each.id, lap);
      }
    }
  }
}

}  // namespace p11emu::clients
