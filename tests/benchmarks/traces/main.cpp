// What recording costs, how fast and small a replay and a check are, and how well it predicts real
// clients.

#include <algorithm>
#include <cmath>
#include <functional>

#include "common/text/units.h"
#include "emulator/config/profile_reader.h"
#include "emulator/judging/judgement.h"
#include "tests/benchmarks/targets.h"
#include "tests/clients/support/json_fields.h"
#include "tests/support/client.h"
#include "tests/support/sandbox.h"

namespace p11emu::test {
namespace {

using std::chrono::steady_clock;

// Each makes ten calls at a time.
using Work = std::function<void()>;
using Workload = Work (*)(const Client&);
constexpr int kCallsAtATime = 10;

Work hashing_in_parts(const Client& client) {
  return [&, bytes = std::array<CK_BYTE, 32>()]() mutable {
    CK_MECHANISM how = mechanism(CKM_SHA256);
    check(client->C_DigestInit(client.session(), &how));
    for (int update = 2; update < kCallsAtATime; ++update) {
      check(client->C_DigestUpdate(client.session(), bytes.data(), 8));
    }
    CK_ULONG length = bytes.size();
    check(client->C_DigestFinal(client.session(), bytes.data(), &length));
  };
}

const Attributes& aes_key() {
  static const Attributes kKey = {{CKA_CLASS, CKO_SECRET_KEY},
                                  {CKA_KEY_TYPE, CKK_AES},
                                  {CKA_VALUE_LEN, 16UL},
                                  {CKA_ENCRYPT, true},
                                  {CKA_LABEL, "benchmark-key"}};
  return kKey;
}

void encrypt_block(const Client& client, CK_OBJECT_HANDLE key) {
  std::array<CK_BYTE, 12> iv{1};
  std::array<CK_BYTE, 32> bytes{};
  CK_GCM_PARAMS gcm{iv.data(), iv.size(), 96, nullptr, 0, 128};
  CK_MECHANISM how{CKM_AES_GCM, &gcm, sizeof gcm};
  CK_ULONG length = bytes.size();
  check(client->C_EncryptInit(client.session(), &how, key));
  check(client->C_Encrypt(client.session(), bytes.data(), 16, bytes.data(), &length));
}

Work encrypting(const Client& client) {
  return [&, key = client.generate_key(mechanism(CKM_AES_KEY_GEN), aes_key())] {
    for (int calls = 0; calls < kCallsAtATime; calls += 2) {
      encrypt_block(client, key);
    }
  };
}

// Makes a key, searches for it, reads an attribute, uses it twice and destroys it.
Work handling_keys(const Client& client) {
  return [&, attributes = as_template(aes_key())]() mutable {
    const CK_SESSION_HANDLE session = client.session();
    CK_MECHANISM how = mechanism(CKM_AES_KEY_GEN);
    CK_OBJECT_HANDLE key = CK_INVALID_HANDLE;
    CK_ULONG number = 0;
    CK_ATTRIBUTE size{CKA_VALUE_LEN, &number, sizeof number};
    check(client->C_GenerateKey(session, &how, attributes.data(), attributes.size(), &key));
    check(client->C_FindObjectsInit(session, &attributes.back(), 1));
    check(client->C_FindObjects(session, &key, 1, &number));
    check(client->C_FindObjectsFinal(session));
    check(client->C_GetAttributeValue(session, key, &size, 1));
    encrypt_block(client, key);
    encrypt_block(client, key);
    check(client->C_DestroyObject(session, key));
  };
}

constexpr auto kWorkloads = std::to_array<std::pair<std::string_view, Workload>>(
    {{"hashing", hashing_in_parts}, {"AES-GCM", encrypting}, {"keys and searches", handling_keys}});

// Returns the time per call.
Duration record(Sandbox& sandbox, const std::optional<std::string>& trace, int calls,
                Workload workload = hashing_in_parts) {
  sandbox.set("P11EMU_TRACE", trace ? std::optional(sandbox.path(*trace).string()) : std::nullopt);
  const Client client;
  const Work work = workload(client);
  const auto start = steady_clock::now();
  for (int done = 0; done < calls; done += kCallsAtATime) {
    work();
  }
  return Duration(steady_clock::now() - start) / calls;
}

void measure_recording(Targets& targets) {
  for (const auto& [name, workload] : kWorkloads) {
    Sandbox sandbox;
    std::array<Duration, 9> added{};
    for (Duration& each : added) {
      each = record(sandbox, "trace", 200'000, workload) -
             record(sandbox, std::nullopt, 200'000, workload);
    }
    std::ranges::sort(added);
    targets.at_most(fmt::format("time that recording adds to a call: {}", name),
                    added[added.size() / 2].count(), 150, "ns");
  }
}

// With opening the trace, which `check` does once for all devices.
void measure_judging(Targets& targets) {
  constexpr int kCalls = 1'000'000;
  for (const auto& [name, workload] : kWorkloads) {
    Sandbox sandbox;
    record(sandbox, "trace", kCalls, workload);
    std::pair<Duration, std::string_view> slowest;
    for (const std::string_view device : shipped_profile_names()) {
      if (const Profile profile = load_profile(std::string(device));
          !profile.behaviour.rules.empty()) {
        const auto start = steady_clock::now();
        judge_trace(Trace(sandbox.path("trace")), profile);
        slowest = std::max(slowest, {steady_clock::now() - start, device});
      }
    }
    targets.at_least(fmt::format("check, million calls a second: {}, {}", name, slowest.second),
                     kCalls / 1e6 / to_seconds(slowest.first), 1);
  }
}

struct Cost {
  Duration time;
  double peak_bytes;
};

// Through time(1): a child of this program would start with this one's peak.
Cost predict(const Sandbox& sandbox, const std::string& arguments) {
  const auto start = steady_clock::now();
  const CommandResult result =
      sandbox.run("/usr/bin/time -f %M $P11EMU predict --profile pci-3des --trace " + arguments);
  if (result.status != 0) {
    throw std::runtime_error(result.err);
  }
  return {steady_clock::now() - start, std::stod(result.err) * 1024};
}

void measure_replay(Targets& targets) {
  Sandbox sandbox;
  record(sandbox, "small", 1'000'000);
  record(sandbox, "large", 10'000'000);
  const Cost small = predict(sandbox, "small --advice off");
  const Cost large = predict(sandbox, "large --advice off");
  targets.at_least("predict: million calls a second", 10 / to_seconds(large.time), 3);
  fmt::print("predict with advice, three replays: {:.2f} million calls a second\n",
             1 / to_seconds(predict(sandbox, "small").time));
  fmt::print("peak memory at 10 million calls: {:.1f} MB; trace: {:.1f} bytes a call\n",
             large.peak_bytes / 1e6, static_cast<double>(file_size(sandbox.path("large"))) / 1e7);
  targets.at_most("predict's memory at 10 million calls over 1 million",
                  large.peak_bytes / small.peak_bytes, 1.1, "x");
}

void measure_memory_of_check(Targets& targets) {
  Sandbox sandbox;
  const auto peak = [&](int calls) {
    const std::string trace = std::to_string(calls);
    record(sandbox, trace, calls, handling_keys);
    return std::stod(
        sandbox
            .run("/usr/bin/time -q -f %M -o peak $P11EMU check --trace " + trace + " >&2; cat peak")
            .out);
  };
  const double small = peak(500'000);
  targets.at_most("check's memory at 5 million calls over half a million", peak(5'000'000) / small,
                  1.1, "x");
}

struct Times {
  double in_calls;
  // Stretching the PIN varies between runs by more than 5% of what coalescing saves NSS.
  double without_login;
};

Times seconds_in_calls(const Sandbox& sandbox, const std::string& script) {
  const CommandResult result = sandbox.run(script);
  if (result.status != 0) {
    throw std::runtime_error(script + ": " + result.err);
  }
  const JsonFields report(result.out);
  Times times{report.number("/module_seconds"), report.number("/module_seconds")};
  for (int row = 0; report.has(fmt::format("/functions/{}/function", row)); ++row) {
    if (report.text(fmt::format("/functions/{}/function", row)) == "C_Login") {
      times.without_login -= report.number(fmt::format("/functions/{}/seconds", row));
    }
  }
  return times;
}

void measure_accuracy(Targets& targets) {
  const Sandbox sandbox;
  const auto live = [&](const std::string& options, const std::string& client) {
    return seconds_in_calls(sandbox,
                            fmt::format("$P11EMU run --trace {1}.trace {0} -- '{2}' {1} >&2\n"
                                        "$P11EMU trace {1}.trace --format json",
                                        options, client, CLIENTS_SCRIPT));
  };
  const auto predicted = [&](const std::string& options, const std::string& client) {
    return seconds_in_calls(
        sandbox, fmt::format("$P11EMU predict --trace {}.trace {} --format json", client, options));
  };
  const auto percent_off = [](double value, double truth) {
    return std::abs(value / truth - 1) * 100;
  };

  live("", "prepare");
  const std::string slow = "--profile usb-token";
  const std::string coalescing = slow + " --coalesce 4KiB";
  for (const std::string client : {"pkcs11-tool", "openssl", "nss"}) {
    live("--profile none", client);
    const Times prediction = predicted(slow, client);
    const double predicted_saving =
        prediction.without_login - predicted(coalescing, client).without_login;
    const Times truth = live(slow, client);
    targets.at_most(client + ": predicted time in calls, off by",
                    percent_off(prediction.in_calls, truth.in_calls), 3, "%");
    // libp11 sends a ready hash, which leaves nothing to coalesce.
    if (client != "openssl") {
      targets.at_most(client + ": saving from coalescing, C_Login aside, off by",
                      percent_off(predicted_saving,
                                  truth.without_login - live(coalescing, client).without_login),
                      5, "%");
    }
  }
}

}  // namespace
}  // namespace p11emu::test

int main() try {
  p11emu::test::Targets targets;
  p11emu::test::measure_recording(targets);
  p11emu::test::measure_judging(targets);
  p11emu::test::measure_memory_of_check(targets);
  p11emu::test::measure_replay(targets);
  p11emu::test::measure_accuracy(targets);
  return targets.exit_status();
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
