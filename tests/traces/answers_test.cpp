// A figure that the commands cannot stand behind is refused, or named as unknown.
#include <fmt/core.h>

#include "tests/clients/support/command_test.h"
#include "tests/emulator/trace/made_trace.h"
#include "tests/support/paths.h"

namespace p11emu::test {
namespace {

class Answers : public CommandTest {
 protected:
  // The trace is one process's calls, in "trace".
  void record(const std::vector<TracedCall>& calls, const TracedProcess& process = {.id = 10}) {
    TraceFile file(sandbox.path("trace"));
    TraceLane lane(file);
    lane.write(process);
    lane.write(ThreadRecord{lane.id(), 1});
    for (const TracedCall& call : calls) {
      lane.write(call);
    }
  }

  static TracedCall computing(Algorithm algorithm, Role role = Role::kSign) {
    TracedCall traced = digest_call(10);
    traced.call.function = Function::C_Sign;
    traced.call.operation = {role, algorithm};
    return traced;
  }

  CommandResult predict(const std::string& options) {
    return sandbox.run("$P11EMU predict --trace trace " + options);
  }

  void expect_failure(const std::string& options, const std::string& cause) {
    const CommandResult result = predict(options);
    EXPECT_EQ(result.status, 1) << options;
    EXPECT_THAT(result.err, HasSubstr(cause)) << options;
  }

  Answers() {
    sandbox.write("rsa.toml", "algorithms.rsa-private.per_op = '100ms'\ncalls.C_Login = '1ms'");
    sandbox.write("bare.toml", "device.setup = '1us'\nalgorithms.default.throughput = '1GB/s'");
    sandbox.write("host.toml", "algorithms.default.engine = 'host'");
    sandbox.write("lacking.toml", "algorithms.rsa-private.supported = false");
  }
};

TEST_F(Answers, PredictRefusesATraceWithoutCalls) {
  p11emu("run --trace trace -- true");
  expect_error("predict --trace trace --profile rsa.toml", 1, "has no calls");
}

TEST_F(Answers, PredictFailsIfNoDeviceCanRunTheTrace) {
  TracedCall second = plain_call(Function::C_OpenSession, 2);
  second.call.session = 2;
  record({plain_call(Function::C_OpenSession, 0), second, computing("rsa-private")});
  expect_failure("--profile lacking.toml", "no device asked for can run");
  expect_failure("--profile rsa.toml --set device.max_sessions=1", "would refuse 1 call");
  EXPECT_EQ(
      JsonFields(predict("--profile lacking.toml --format json").out).text("/refusals/0/code"),
      "CKR_MECHANISM_INVALID");
  const JsonFields both = json("predict --trace trace --profile lacking.toml,rsa.toml");
  EXPECT_EQ(both.number("/devices/0/rank"), 1);
  for (const char* unknown : {"/devices/1/rank", "/devices/1/total_seconds", "/module_seconds"}) {
    EXPECT_EQ(both.text(unknown), "null") << unknown;
  }
}

TEST_F(Answers, MaxTimePassesOnlyWhatIsKnownToBeWithinIt) {
  record({computing("rsa-private")});
  EXPECT_EQ(predict("--profile rsa.toml --max-time 100ms").status, 0);
  expect_failure("--profile rsa.toml --max-time 99ms", "takes 100 ms in calls");
  expect_failure("--profile rsa.toml,lacking.toml --max-time 1s", "lacking.toml would refuse");
  expect_failure("--profile bare.toml --max-time 1s", "no price for rsa-private");
  expect_failure("--profile host.toml --max-time 1s", "no price for rsa-private");
  output_of("truncate -s -1 trace");
  expect_failure("--profile rsa.toml --max-time 1s", "the trace is not whole");
  expect_error("predict --trace trace --profile rsa.toml --max-time 2", 2, "--max-time");
}

TEST_F(Answers, MaxTimeLeavesOutOnlyTheHostsLightWork) {
  record({digest_call(0)});
  expect_failure("--profile rsa.toml --max-time 1s", "no price for sha256");
  EXPECT_THAT(p11emu("predict --trace trace --profile host.toml --max-time 1s"),
              HasSubstr("sha256 (1 call, left to the host)"));
}

TEST_F(Answers, PredictNamesUnpricedWorkAndRanksItLast) {
  record({plain_call(Function::C_Login, 0), plain_call(Function::C_FindObjectsInit, 2),
          computing("rsa-private")});
  sandbox.write("all.toml", "extends = 'rsa.toml'\ncalls.C_FindObjectsInit = '1s'");
  const JsonFields ranked =
      json("predict --trace trace --profile host.toml,bare.toml,rsa.toml,all.toml");
  EXPECT_EQ(ranked.text("/devices/0/profile"), "all.toml");
  EXPECT_EQ(ranked.text("/devices/0/unpriced"), "null");
  EXPECT_EQ(ranked.text("/devices/1/profile"), "rsa.toml");
  EXPECT_EQ(ranked.text("/devices/1/unpriced"), "searches");
  EXPECT_EQ(ranked.text("/unpriced"), "logins, searches, rsa-private");
  EXPECT_EQ(ranked.text("/module_seconds"), "null");
  EXPECT_EQ(ranked.number("/refused_calls"), 0);

  const std::string on_host = predict("--profile host.toml").out;
  EXPECT_THAT(on_host, HasSubstr("rsa-private (1 call, left to the host)"));
  EXPECT_THAT(on_host, Not(HasSubstr(" 0 ns")));
  EXPECT_THAT(predict("--profile rsa.toml").out, HasSubstr("takes at least"));
}

TEST_F(Answers, PredictNamesTheSignatureOfACombinedMechanism) {
  TracedCall combined = computing("rsa-private");
  combined.call.operation.hash = Algorithm("sha256");
  record({combined});
  EXPECT_EQ(json("predict --trace trace --profile bare.toml").text("/unpriced"), "rsa-private");
  EXPECT_EQ(json("predict --trace trace --profile rsa.toml").text("/unpriced"), "sha256");
}

TEST_F(Answers, ExplainNamesUnpricedWork) {
  for (const std::string algorithm : {"rsa-keygen", "secret-keygen", "eddsa-sign"}) {
    const std::string question = "explain --algorithm " + algorithm + " --profile ";
    EXPECT_EQ(json(question + "bare.toml").text("/unpriced"), algorithm);
    EXPECT_THAT(p11emu(question + "bare.toml"), HasSubstr("Its time is unknown"));
    EXPECT_EQ(json(question + "host.toml").text("/seconds"), "null");
  }
  EXPECT_EQ(json("explain --algorithm rsa-private --profile rsa.toml").text("/unpriced"), "null");
}

TEST_F(Answers, ProfilesGivesNoRateForWorkThatIsUnpricedOrRefused) {
  sandbox.write("guessed.toml", "extends = 'rsa.toml'\nalgorithms.rsa-private.guessed = true");
  sandbox.write("short.toml", R"(extends = 'bare.toml'
    [rules.short-input]
    when = { call = 'C_Encrypt', bytes = { above = 2048 } }
    refuse = 'CKR_DATA_LEN_RANGE')");
  const JsonFields rates = json("profiles rsa.toml bare.toml guessed.toml short.toml");
  EXPECT_DOUBLE_EQ(rates.number("/profiles/0/rsa_signatures_per_second"), 10);
  EXPECT_NEAR(rates.number("/profiles/1/aes_bytes_per_second"), 16384 / 17.384e-6, 1);
  for (const std::string unknown :
       {"1/rsa_signatures_per_second", "1/peak_ecdsa_signatures_per_second",
        "2/rsa_signatures_per_second", "3/aes_bytes_per_second"}) {
    EXPECT_EQ(rates.text("/profiles/" + unknown), "null") << unknown;
  }
}

TEST_F(Answers, PredictFailsAProgramThatSkipsALoginWhichTheDeviceNeeds) {
  p11emu("token init --label demo --so-pin 12345678 --pin 1234");
  const std::string draw =
      "run --trace trace -- pkcs11-tool --module $MODULE --generate-random 8 -o random";
  p11emu(draw);
  expect_failure("--profile yubihsm2 --max-time 1s", "yubihsm2 would refuse 1 call");
  p11emu(draw + " --login --pin 1234");
  EXPECT_EQ(
      json("predict --trace trace --profile yubihsm2 --max-time 1s").number("/unjudged_calls"), 0);
}

TEST_F(Answers, ExplainRefusesWhatTheDeviceWould) {
  sandbox.write("listed.toml", R"(extends = 'rsa.toml'
    [mechanisms]
    CKM_SHA256_RSA_PKCS = { bits = 2048 }
    CKM_AES_KEY_WRAP = { uses = ['wrap'] })");
  const std::string explain = "explain --profile listed.toml --bytes 32 --algorithm ";
  EXPECT_DOUBLE_EQ(json(explain + "rsa-private").number("/seconds"), 0.1);
  EXPECT_EQ(json(explain + "aes-wrap").number("/requests"), 1);
  expect_error(explain + "rsa-private --key-bits 4096", 1, "Rule key-size-not-offered");
  for (const char* lacking : {"des3-cbc", "aes-256-gcm", "ecdh", "ec-keygen"}) {
    expect_error(explain + lacking, 1, "Rule mechanism-not-offered");
  }
}

TEST_F(Answers, PredictGivesTheRuleOfARefusalAndWhatItCouldNotJudge) {
  record({plain_call(Function::C_CreateObject, 0), computing("rsa-private")});
  sandbox.write("doubtful.toml", R"(extends = 'rsa.toml'
    [rules.no-labels]
    when = { CKA_LABEL = { given = true } }
    refuse = 'CKR_ATTRIBUTE_TYPE_INVALID')");
  sandbox.write("strict.toml", R"(extends = 'rsa.toml'
    [rules.short-input]
    when = { call = 'C_Sign', bytes = { above = 64 } }
    refuse = 'CKR_DATA_LEN_RANGE'
    why = 'It takes a hash.'
    instead = 'Hash first.'
    source = 'The manual')");
  const JsonFields both = json("predict --trace trace --profile strict.toml,doubtful.toml");
  EXPECT_EQ(both.text("/devices/0/profile"), "doubtful.toml");
  EXPECT_EQ(both.number("/devices/0/unjudged_calls"), 1);
  EXPECT_EQ(both.text("/unjudged/0/rule"), "no-labels");
  EXPECT_EQ(both.text("/refusals/0/code"), "CKR_DATA_LEN_RANGE");
  EXPECT_THAT(
      p11emu("predict --trace trace --profile strict.toml,doubtful.toml"),
      testing::AllOf(
          HasSubstr("Rule short-input: It takes a hash. Instead: Hash first. Source: The manual"),
          HasSubstr("does not show whether doubtful.toml would accept 1 call")));
}

TEST_F(Answers, ReportsSayHowMuchRestsOnAssumedFigures) {
  record({computing("rsa-private")});
  const auto expect_share = [&](const std::string& timing, double share) {
    sandbox.write("p.toml", "extends = 'rsa.toml'\nbus.round_trip = '25ms'\n[timing]\n" + timing);
    for (const std::string command : {"predict --trace trace", "explain --algorithm rsa-private"}) {
      EXPECT_NEAR(json(command + " --profile p.toml").number("/assumed_share"), share, 1e-9)
          << command << timing;
    }
  };
  expect_share("known = 'measured'", 0);
  expect_share("known = 'assumed'", 1);
  expect_share("known = 'published'\nassumed = ['rsa-private', 'calls']", 0.8);
  expect_share("known = 'published'\nassumed = ['bus', 'ecdh']", 0.2);
  EXPECT_THAT(predict("--profile p.toml").out, HasSubstr("rests on assumed figures"));
  EXPECT_EQ(json("predict --trace trace --profile rsa.toml").text("/assumed_share"), "null");
}

TEST_F(Answers, RunNamesUnpricedWork) {
  p11emu("token init --label demo --so-pin 12345678 --pin 1234");
  const std::string program =
      " --format json -- sh -c 'pkcs11-tool --module $MODULE -l -p 1234 --keypairgen --key-type "
      "EC:prime256v1 2>&1'";
  EXPECT_THAT(
      JsonFields(sandbox.run("$P11EMU run --profile bare.toml" + program).err).text("/unpriced"),
      testing::AllOf(HasSubstr("logins"), HasSubstr("ec-keygen")));
  EXPECT_EQ(JsonFields(sandbox.run("$P11EMU run" + program).err).text("/unpriced"), "null");
}

TEST_F(Answers, PredictFindsTheMechanismInAnOldLog) {
  const auto log = source_path("tests/traces/spy-old-mechanism-line.log");
  EXPECT_DOUBLE_EQ(
      json("predict --profile rsa.toml --trace " + log.string()).number("/module_seconds"), 0.1);
}

TEST_F(Answers, PredictRefusesALogThatMixesThreads) {
  sandbox.write("log", "0: C_Sign\n1: C_Sign\nReturned:  0 CKR_OK\nReturned:  0 CKR_OK\n");
  expect_error("predict --trace log --profile rsa.toml", 1, "several threads");
  EXPECT_EQ(json("trace log").number("/calls"), 2);
  EXPECT_EQ(json("trace log").text("/threads"), "null");
}

// Its name keeps it from ThreadSanitizer, whose shadow memory it would measure.
TEST_F(Answers, PredictsMemoryGrowsWithTheCallersAndNotTheirPairs) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "ASan holds freed memory back.";
#endif
  constexpr std::uint32_t kIdle = 1000;
  constexpr std::uint32_t kShort = 20000;
  TraceFile file(sandbox.path("trace"));
  TraceLane lane(file);
  lane.write(TracedProcess{.id = 10});
  for (std::uint32_t thread = 0; thread < kIdle + kShort; ++thread) {
    lane.write(ThreadRecord{lane.id(), thread});
    lane.write(plain_call(Function::C_GetInfo, 2.0 * thread));
    if (thread < kIdle) {
      lane.write(plain_call(Function::C_GetInfo, 2.0 * (kIdle + kShort + thread)));
    }
  }
  lane.flush();
  const CommandResult result = sandbox.run(
      "/usr/bin/time -f %M $P11EMU predict --trace trace --profile rsa.toml --format json");
  EXPECT_EQ(JsonFields(result.out).number("/calls"), 2 * kIdle + kShort);
  // In KB. A word for each pair would take 160 MB.
  EXPECT_LT(std::stoi(result.err), 100'000);
}

TEST_F(Answers, TraceCountsAProcessOnceHoweverOftenItInitialises) {
  for (const std::uint64_t started : {5, 5, 6}) {
    record({plain_call(Function::C_Initialize, 0)}, {.id = 10, .started = started});
  }
  EXPECT_EQ(json("trace trace").number("/processes"), 2);
  EXPECT_EQ(json("trace trace").number("/threads"), 2);
}

TEST_F(Answers, TracesAndLogsComeFromStandardInputToo) {
  record({computing("rsa-private")});
  EXPECT_EQ(output_of("cat trace | $P11EMU trace -"), p11emu("trace trace"));
  EXPECT_THAT(
      output_of(fmt::format("cat {} | $P11EMU predict --trace - --profile rsa.toml",
                            source_path("tests/traces/spy-old-mechanism-line.log").string())),
      HasSubstr("100 ms"));
  expect_error("trace - <rsa.toml", 1, "\"standard input\" is not a p11emu trace");
}

TEST_F(Answers, TraceGivesTheRuleOfARefusalAsText) {
  TracedCall refused = computing("rsa-private");
  refused.call.outcome = Outcome::kRefused;
  refused.result = CKR_DATA_LEN_RANGE;
  refused.rule = {"short-input", "It takes 2 KB.", "Hash\x1b[2J it first.", "The \"manual\""};
  record({refused, refused}, {.has_device = true, .profile = "gone.toml"});
  const JsonFields summary = json("trace trace");
  EXPECT_EQ(summary.number("/refusals/0/calls"), 2);
  EXPECT_EQ(summary.text("/refusals/0/function"), "C_Sign");
  EXPECT_EQ(summary.text("/refusals/0/code"), "CKR_DATA_LEN_RANGE");
  EXPECT_EQ(summary.text("/refusals/0/rule"), "short-input");
  EXPECT_EQ(summary.text("/refusals/0/cause"), "It takes 2 KB.");
  EXPECT_THAT(summary.text("/refusals/0/instead"), HasSubstr("it first."));
  EXPECT_EQ(summary.text("/refusals/0/source"), "The \"manual\"");
  for (const std::string view : {"summary", "text", "perfetto"}) {
    EXPECT_THAT(
        p11emu("trace trace --as " + view),
        HasSubstr("Rule short-input: It takes 2 KB. Instead: Hash [2J it first. Source: The "))
        << view;
  }
}

TEST_F(Answers, RunSaysWhenCallsAreMissing) {
  p11emu("token init --label demo --so-pin 12345678 --pin 1234");
  const std::string draw = "pkcs11-tool --module $MODULE --generate-random 8 -o random";
  const std::string run = "$P11EMU run --profile bare.toml -- ";
  EXPECT_THAT(sandbox.run(run + draw).err, Not(HasSubstr("missing")));
  EXPECT_THAT(sandbox.run(run + "env -u P11EMU_TRACE " + draw).err,
              HasSubstr("the device served 1 requests, and the trace has 0"));
  // As a daemon does, it leaves a process behind that has the trace open.
  EXPECT_THAT(sandbox
                  .run("mkfifo end; " + run +
                       "sh -c 'exec 3>>$P11EMU_TRACE; cat end >/dev/null &'; echo >end")
                  .err,
              HasSubstr("a process is still recording"));
}

}  // namespace
}  // namespace p11emu::test
