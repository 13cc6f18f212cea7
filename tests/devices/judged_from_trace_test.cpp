// What judge_trace() says of a trace made with no device, against the same program on the device.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "emulator/config/settings.h"
#include "emulator/judging/judgement.h"
#include "tests/devices/program.h"
#include "tests/devices/random_program.h"

namespace p11emu::test {
namespace {

class TracedAndLive : public testing::Test {
 protected:
  struct Outcomes {
    Judgement judged;
    // Of the live run's own trace.
    Judgement recorded;
    // The first call, from 1, that was refused, or failed or found otherwise on the device, and
    // how. 0 if none did.
    std::uint64_t first_difference = 0;
    std::string difference;
  };

  static std::string words_for(Function function, std::uint64_t code) {
    return function_name(function) + " " + return_value_name(code);
  }

  // Each run then starts from the token as it is now.
  void keep_token() {
    std::filesystem::copy(read_settings().token_dir, sandbox.path("kept"),
                          std::filesystem::copy_options::recursive);
  }

  // False if the program gave up.
  bool run(const std::string& trace, const std::function<void()>& program) {
    const std::filesystem::path tokens = sandbox.path(fmt::format("tokens-{}", ++runs_));
    std::filesystem::copy(sandbox.path("kept"), tokens, std::filesystem::copy_options::recursive);
    std::filesystem::remove(sandbox.path(trace));
    sandbox.set("P11EMU_TOKEN_DIR", tokens);
    sandbox.set("P11EMU_TRACE", sandbox.path(trace));
    bool has_finished = true;
    try {
      program();
    } catch (const std::exception&) {
      has_finished = false;
    }
    std::filesystem::remove_all(tokens);
    return has_finished;
  }

  Outcomes compare(const std::string& profile_text, const std::function<void()>& program) {
    sandbox.set("P11EMU_DELAY", "off");
    sandbox.set("P11EMU_PIN", std::string(kUserPin));
    sandbox.set("P11EMU_PROFILE", "none");
    EXPECT_TRUE(run("none", program));
    sandbox.use_profile(profile_text);
    run("live", program);

    const Profile profile = read_settings().profile;
    const Trace none(sandbox.path("none"));
    const Trace live(sandbox.path("live"));
    Outcomes outcomes{judge_trace(none, profile), recorded_judgement(live, profile)};
    std::vector<std::pair<bool, std::size_t>> results;
    none.for_each_call([&](const TracedThread&, const TracedCall& call) {
      results.emplace_back(call.result == CKR_OK, call.handles.size());
    });
    std::size_t number = 0;
    live.for_each_call([&](const TracedThread&, const TracedCall& call) {
      if (outcomes.first_difference == 0 &&
          (std::pair(call.result == CKR_OK, call.handles.size()) != results.at(number++) ||
           !call.rule.empty())) {
        outcomes.first_difference = number;
        outcomes.difference = words_for(call.call.function, call.result);
      }
    });
    return outcomes;
  }

  // Expects the first refusal to be the live one, and gives its rule. Gives "runs" or "?" and the
  // rule in doubt if there is none.
  std::string verdict(const std::string& profile_text, const std::function<void()>& program) {
    const Outcomes outcomes = compare(profile_text, program);
    const auto& [refusals, unjudged] = std::tie(outcomes.judged.refusals, outcomes.judged.unjudged);
    // A call on which the profile has no facts goes ahead in the live module.
    const auto doubt =
        std::ranges::find_if(unjudged, [](const auto& each) { return each.code != CKR_OK; });
    if (doubt != unjudged.end() &&
        (refusals.empty() || doubt->first.call < refusals[0].first.call)) {
      EXPECT_TRUE(outcomes.first_difference >= doubt->first.call ||
                  (outcomes.first_difference == 0 && refusals.empty()))
          << outcomes.difference;
      return "?" + doubt->rule;
    }
    if (refusals.empty()) {
      EXPECT_EQ(outcomes.difference, "") << "at call " << outcomes.first_difference;
      return "runs";
    }
    const Judgement::Objection& first = refusals[0];
    EXPECT_EQ(fmt::format("{} {}", first.first.call, words_for(first.function, first.code)),
              fmt::format("{} {}", outcomes.first_difference, outcomes.difference))
        << first.rule << ": " << first.subject;
    EXPECT_THAT(outcomes.recorded.refusals,
                testing::Contains(testing::Field(&Judgement::Objection::rule, first.rule)));
    return first.rule;
  }

  Sandbox sandbox;

 private:
  int runs_ = 0;
};

class RandomPrograms : public TracedAndLive, public testing::WithParamInterface<const char*> {};

// Each program grows by a step at a time, and keeps only the steps that the device accepts. So it
// gets far even on a device that refuses most.
TEST_P(RandomPrograms, GetTheLiveVerdictAndFirstRefusalFromTheirTraces) {
  store_keys_for_random_programs();
  keep_token();
  const char* other_seed = std::getenv("SEED");
  std::mt19937 random(other_seed != nullptr ? std::stoi(other_seed) : 1);
  constexpr int kPrograms = 2;
  constexpr int kStepsTried = 14;
  std::map<std::string, int> verdicts;
  int unknown = 0;
  for (int program = 0; program < kPrograms; ++program) {
    std::vector<std::uint32_t> steps;
    for (int tried = 0; tried < kStepsTried; ++tried) {
      steps.push_back(static_cast<std::uint32_t>(random()));
      SCOPED_TRACE(testing::PrintToString(steps));
      const std::string found =
          verdict(fmt::format("extends = '{}'", GetParam()), [&] { run_random_program(steps); });
      ++verdicts[found];
      unknown += found.starts_with('?') ? 1 : 0;
      if (found != "runs") {
        steps.pop_back();
      }
    }
  }
  SCOPED_TRACE(testing::PrintToString(verdicts));
  RecordProperty("verdicts", testing::PrintToString(verdicts));
  EXPECT_LE(unknown, kPrograms * kStepsTried / 10);
  EXPECT_GT(verdicts["runs"], 0);
}

INSTANTIATE_TEST_SUITE_P(, RandomPrograms,
                         testing::Values("yubihsm2", "aws-cloudhsm", "gcp-kms", "luna-a790",
                                         "nshield", "nethsm", "nitrokey-hsm", "yubikey-piv",
                                         "tpm-slb9670", "softhsm2"),
                         [](const auto& each) {
                           std::string name = each.param;
                           std::erase(name, '-');
                           return name;
                         });

class JudgedFromTrace : public TracedAndLive {
 protected:
  JudgedFromTrace() {
    Program().try_generate(CKM_AES_KEY_GEN, with(aes_secret(), {{CKA_LABEL, "old"}}));
    keep_token();
  }

  static CK_OBJECT_HANDLE make(Program& program, const Attributes& changes) {
    check(program.try_generate(CKM_AES_KEY_GEN, with({{CKA_VALUE_LEN, 16UL}}, changes)));
    return program.key;
  }

  // Makes a key with each of these templates.
  std::string making(const std::string& rules, const std::vector<Attributes>& templates) {
    return verdict(rules, [&] {
      Program program;
      for (const Attributes& each : templates) {
        make(program, each);
      }
    });
  }

  static std::string refusing(std::string_view when) {
    return fmt::format("[rules.r]\nwhen = {{ {} }}\nrefuse = 'CKR_ACTION_PROHIBITED'\n", when);
  }
  static std::string changing(std::string_view effect) {
    return fmt::format("[rules.c]\nwhen.call = 'C_GenerateKey'\n{}\n", effect);
  }
};

TEST_F(JudgedFromTrace, CountsStoredObjectsAndThoseThatTheDeviceWouldStore) {
  const std::string holds_two = refusing("objects = { above = 2 }");
  const Attributes stored = {{CKA_TOKEN, true}};
  EXPECT_EQ(making(holds_two, {stored, {}, {}}), "runs");
  EXPECT_EQ(making(holds_two, {stored, stored}), "r");
  const std::string stores_all = holds_two + changing("force.CKA_TOKEN = true");
  EXPECT_EQ(making(stores_all, {{}, {}}), "r");
  EXPECT_EQ(verdict(stores_all,
                    [] {
                      for (int process = 0; process < 2; ++process) {
                        Program program;
                        make(program, {});
                      }
                    }),
            "r");
  EXPECT_EQ(verdict(holds_two,
                    [&] {
                      Program program;
                      for (int time = 0; time < 3; ++time) {
                        check(program.try_destroy(make(program, stored)));
                      }
                    }),
            "runs");
  EXPECT_EQ(making(refusing("session_objects = { above = 1 }"), {{}, stored, {}}), "r");
  // The old key takes 32 bytes and its label, and the new one 16.
  EXPECT_EQ(making(refusing("storage = { above = 51 }"), {stored}), "runs");
  EXPECT_EQ(making(refusing("storage = { above = 50 }"), {stored}), "r");
}

TEST_F(JudgedFromTrace, KnowsWhichNamesAreTakenOrOverwritten) {
  const std::string unique = refusing("CKA_LABEL = { taken = 'class' }");
  EXPECT_EQ(making(unique, {{{CKA_LABEL, "new"}}, {{CKA_LABEL, "odd"}}}), "runs");
  EXPECT_EQ(making(unique, {{{CKA_LABEL, "old"}}}), "r");
  EXPECT_EQ(making(unique, {{{CKA_LABEL, "new"}}, {{CKA_LABEL, "new"}}}), "r");
  const std::string overwrites =
      refusing("objects = { above = 1 }") + changing("overwrite = 'CKA_LABEL'");
  EXPECT_EQ(making(overwrites, {{{CKA_TOKEN, true}, {CKA_LABEL, "old"}}}), "runs");
  EXPECT_EQ(making(overwrites, {{{CKA_TOKEN, true}, {CKA_LABEL, "new"}}}), "r");
}

TEST_F(JudgedFromTrace, TestsNamesByTheirShapesAndDoubtsTheRest) {
  const auto named = [&](const std::string& test, const char* label) {
    return making(refusing("CKA_LABEL = " + test), {{{CKA_LABEL, label}}});
  };
  EXPECT_EQ(named("{ characters = 'a-z0-9' }", "key1"), "r");
  EXPECT_EQ(named("{ characters = 'a-z0-9' }", "key 1"), "runs");
  EXPECT_EQ(named("{ characters = 'a-f' }", "key"), "?r");
  EXPECT_EQ(named("{ pattern = '[A-Z]?*' }", "Key"), "r");
  EXPECT_EQ(named("{ pattern = '[A-Z]?*' }", "kEy"), "runs");
  EXPECT_EQ(named("{ pattern = '*:*' }", "key"), "runs");
  EXPECT_EQ(named("{ pattern = '*:*' }", "k:y"), "?r");
  EXPECT_EQ(named("'key'", "keys"), "runs");
  EXPECT_EQ(named("'key'", "KEY"), "runs");
  EXPECT_EQ(named("'key'", "kex"), "?r");
}

TEST_F(JudgedFromTrace, FollowsWhatTheDeviceDoesToAKeyIntoALaterProcess) {
  const auto encrypting = [&](const Attributes& changes) {
    return verdict(changing("default.CKA_ENCRYPT = false"), [&] {
      {
        Program first;
        make(first, with({{CKA_TOKEN, true}, {CKA_LABEL, "new"}}, changes));
      }
      Program second;
      second.try_encrypt(mechanism(CKM_AES_ECB), second.find({{CKA_LABEL, "new"}}).at(0),
                         Bytes(16));
    });
  };
  EXPECT_EQ(encrypting({}), "c");
  EXPECT_EQ(encrypting({{CKA_ENCRYPT, true}}), "runs");
}

TEST_F(JudgedFromTrace, SeesThatAKeyWouldBeSensitiveOrHaveAnotherName) {
  const auto reading = [] {
    Program program;
    program.try_read(
        make(program, {{CKA_SENSITIVE, false}, {CKA_EXTRACTABLE, true}, {CKA_LABEL, "new"}}),
        CKA_VALUE);
    EXPECT_LE(program.find({{CKA_LABEL, "new"}}).size(), 1);
  };
  EXPECT_EQ(verdict(changing("force.CKA_SENSITIVE = true"), reading), "c");
  EXPECT_EQ(verdict(changing("default.CKA_SENSITIVE = true"), reading), "runs");
  EXPECT_EQ(verdict(changing("force.CKA_LABEL = 'other'"), reading), "?c");
}

TEST_F(JudgedFromTrace, ReportsEachRefusalOnceWithItsKeyAndWhatWasUsed) {
  const Outcomes outcomes = compare(refusing("key.bits = 128, mechanism = 'CKM_AES_ECB'"), [] {
    Program program;
    const CK_OBJECT_HANDLE old = program.find({{CKA_LABEL, "old"}}).at(0);
    for (const CK_OBJECT_HANDLE key : {old, make(program, {}), make(program, {})}) {
      program.try_encrypt(mechanism(CKM_AES_ECB), key, Bytes(16));
    }
  });
  for (const Judgement& judgement : {outcomes.judged, outcomes.recorded}) {
    ASSERT_EQ(judgement.refusals.size(), 1);
    EXPECT_EQ(judgement.refusals[0].count, 2);
    EXPECT_THAT(judgement.refusals[0].subject,
                testing::StartsWith("AES-128 secret key (session object"));
    std::vector<std::string> uses;
    for (const Judgement::Use& use : judgement.uses) {
      if (use.mechanism) {
        uses.push_back(
            fmt::format("{} {} {}", mechanism_name(*use.mechanism), use.key, use.refused));
      }
    }
    EXPECT_THAT(uses, testing::ElementsAre("CKM_AES_KEY_GEN AES-128 0", "CKM_AES_ECB AES-256 0",
                                           "CKM_AES_ECB AES-128 2"));
  }
}

TEST_F(JudgedFromTrace, TakesNoInjectedErrorForARefusal) {
  const Outcomes outcomes =
      compare(refusing("call = 'C_GenerateRandom'") +
                  "[[faults]]\ncall = 'C_GenerateRandom'\ncode = 'CKR_ACTION_PROHIBITED'",
              [] { Program().try_random(8); });
  EXPECT_EQ(outcomes.difference, "C_GenerateRandom CKR_ACTION_PROHIBITED");
  EXPECT_EQ(outcomes.judged.refusals.size(), 1);
  EXPECT_EQ(outcomes.recorded.refusals.size(), 0);
}

TEST_F(JudgedFromTrace, NamesTheCallsOnWhichTheProfileHasNoFacts) {
  const Outcomes outcomes = compare("[rules.u]\nwhen.call = 'C_GenerateRandom'\nunknown = true",
                                    [] { Program().try_random(8); });
  EXPECT_EQ(outcomes.difference, "");
  for (const Judgement& judgement : {outcomes.judged, outcomes.recorded}) {
    ASSERT_EQ(judgement.unjudged.size(), 1);
    EXPECT_EQ(judgement.unjudged[0].rule, "u");
    EXPECT_EQ(judgement.unjudged[0].code, CKR_OK);
  }
}

}  // namespace
}  // namespace p11emu::test
