// The three sources of work, against what the module really does.
#include "clients/sizing/work.h"

#include <gtest/gtest.h>

#include <set>

#include "clients/measure/steps/modelled_calls.h"
#include "clients/measure/steps/prepare.h"
#include "clients/module/connection.h"
#include "clients/sizing/trace_mix.h"
#include "common/keys/post_quantum.h"
#include "emulator/plan.h"
#include "tests/emulator/trace/made_trace.h"
#include "tests/support/paths.h"

namespace p11emu::test {
namespace {

using namespace clients;

std::set<Step> steps_to_try(const Sandbox& sandbox) {
  std::set<Step> steps;
  const auto add = [&](std::string_view name) {
    const std::vector<Workload> cases = load_workload(name);
    for (const RepeatedStep& each : cases.front().steps) {
      if (kHasPostQuantum || each.step.algorithm.parameter_set() == nullptr) {
        steps.insert(each.step);
      }
    }
  };
  for (const std::string_view name : shipped_workload_names()) {
    add(name);
  }
  add(sandbox
          .write("odd.toml", R"(steps = [
  { do = "decrypt", algorithm = "aes-128-gcm", bytes = "100B" },
  { do = "decrypt", algorithm = "aes-128-gcm", bytes = "96B", updates = 3 },
  { do = "encrypt", algorithm = "aes-128-gcm", bytes = "100B", updates = 3, offset = "3B" },
  { do = "encrypt", algorithm = "aes-128-ctr", bytes = "100B", updates = 3 },
  { do = "mac", algorithm = "hmac-sha1", bytes = "50B", updates = 4 },
  { do = "digest", algorithm = "sha1", bytes = "50B", batch = 4, offset = "1B" },
  { do = "decrypt", algorithm = "des3-cbc", bytes = "64B", batch = 2 },
  { do = "digest-and-encrypt", algorithm = "des3-cbc", hash = "md5", bytes = "64B", updates = 2, offset = "2B" },
  { do = "verify", algorithm = "ecdsa", key_bits = 384 },
]
)")
          .string());
  return steps;
}

// Each request of the calls, with all that its price depends on.
std::vector<std::string> requests_of(const Profile& profile, const std::vector<JobCall>& calls) {
  std::vector<std::string> requests;
  for (const auto& [call, batch] : calls) {
    requests.emplace_back("call");
    Plan plan = call.kind == CallKind::kBatch ? Plan(profile, batch) : Plan(profile, call);
    while (!plan.done()) {
      const PricedRequest request = plan.next().request.value();
      requests.push_back(fmt::format("{} in, {} out, {:.0f} ns", request.in.size.count(),
                                     request.out.size.count(), request.service.count()));
    }
  }
  return requests;
}

TEST(StepCalls, AreThoseThatAMeasurementMakes) {
  Sandbox sandbox;
  const std::set<Step> steps = steps_to_try(sandbox);
  ASSERT_EQ(sandbox.run("$P11EMU token init --label work --pin 1234 --so-pin 12345678").status, 0);
  sandbox.set("P11EMU_TRACE", sandbox.path("trace"));
  {
    Connection connection({.module = module_path(), .pin = "1234"});
    Keys keys = connection.keys({}, NamedKey::kSecret);
    Buffers buffers;
    CK_SLOT_INFO marker{};
    for (const Step& step : steps) {
      const Performance perform = prepare_on_module(step, keys, buffers);
      perform();
      connection.session()->C_GetSlotInfo(connection.token().slot, &marker);
      perform();
      connection.session()->C_GetSlotInfo(connection.token().slot, &marker);
    }
  }
  // Each step's calls lie between two of the last markers.
  std::vector<std::vector<JobCall>> between(1);
  for (const TracedCall& traced : calls_in(sandbox.path("trace"))) {
    if (traced.call.function == Function::C_GetSlotInfo) {
      between.emplace_back();
    } else {
      between.back().push_back({traced.call, traced.batch});
    }
  }
  ASSERT_GT(between.size(), 2 * steps.size());
  const Profile profile = profile_from(
      "driver.init = 'request'\nbus = { bandwidth = '10MB/s', width = '4B' }\n"
      "calls.C_DestroyObject = '7us'\nalgorithms.default.throughput = '1MB/s'\n"
      "algorithms.cipher.per_op = '1us'\nalgorithms.rsa-private.per_op = { 2048 = '2ms' }\n"
      "algorithms.ecdsa-verify.per_op = { 256 = '3ms' }\nalgorithms.dh.per_op = { 2048 = '4ms' }\n"
      "algorithms.ec-keygen.per_op = { 256 = '5ms' }\nalgorithms.dh-keygen.per_op = { 2048 = '6ms' "
      "}");
  std::size_t place = between.size() - 2 * steps.size();
  for (const Step& step : steps) {
    EXPECT_EQ(requests_of(profile, calls_of_step(step)), requests_of(profile, between.at(place)))
        << step.name() << ", action " << static_cast<int>(step.action);
    place += 2;
  }
}

TEST(TraceMix, HasAJobForEachKindOfOperationWithTheCallsThatLeadToIt) {
  MadeTrace made;
  TracedCall large = digest_call(60);
  large.call.in.size = 10'000_B;
  TracedCall nearly_as_large = digest_call(70);
  nearly_as_large.call.in.size = 10'001_B;
  made.thread({plain_call(Function::C_Login, 0), digest_call(10), digest_call(20),
               plain_call(Function::C_FindObjectsInit, 30), digest_call(40), digest_call(50), large,
               nearly_as_large, plain_call(Function::C_Logout, 80)});
  const TraceMix found = mix_of_trace(Trace(made.path()));
  EXPECT_EQ(found.operations, 6);
  EXPECT_EQ(found.calls_left_out, 2);
  ASSERT_EQ(found.mix.size(), 3);
  EXPECT_EQ(found.mix[0].weight, 3);
  EXPECT_EQ(found.mix[1].calls.front().call.function, Function::C_FindObjectsInit);
  EXPECT_EQ(found.mix[2].weight, 2);
}

}  // namespace
}  // namespace p11emu::test
