// Percentiles, ranges, limits and baselines, as the commands give them.
#include <chrono>
#include <ctime>
#include <thread>

#include "tests/clients/support/command_test.h"
#include "tests/emulator/trace/made_trace.h"
#include "tests/support/client.h"

namespace p11emu::test {
namespace {

using namespace std::chrono_literals;

class ServerAnswers : public CommandTest {
 protected:
  ServerAnswers() {
    sandbox.write("1ms.toml", "algorithms.sha256.per_op = '1ms'");
    sandbox.write("sized.toml", "algorithms.sha256.throughput = '1MB/s'");
  }

  void record(const std::string& name, const std::vector<std::vector<TracedCall>>& threads) {
    TraceFile file(sandbox.path(name));
    TraceLane lane(file);
    lane.write(TracedProcess{.id = 10, .has_waits = true, .cores = 2});
    std::uint32_t id = 0;
    for (const std::vector<TracedCall>& calls : threads) {
      lane.write(ThreadRecord{lane.id(), ++id});
      for (const TracedCall& call : calls) {
        lane.write(call);
      }
    }
  }

  // Of 1, 2, ... times `step` bytes, each taking a microsecond for each byte.
  static std::vector<TracedCall> growing(std::uint64_t count, std::uint64_t step) {
    std::vector<TracedCall> calls;
    double now = 0;
    for (std::uint64_t size = step; size <= count * step; size += step) {
      calls.push_back(digest_call(now, static_cast<double>(size)));
      calls.back().call.in.size = ByteCount(size);
      now += static_cast<double>(size);
    }
    return calls;
  }

  // Twenty operations of 10 ms, with waits of 10 ms between them.
  static std::vector<TracedCall> waiting(double first_us = 0, std::uint64_t session = 1) {
    std::vector<TracedCall> calls;
    for (int index = 0; index < 20; ++index) {
      TracedCall& call = calls.emplace_back(digest_call(first_us + 20'000.0 * index, 10'000));
      call.call.session = session;
      call.sleeps = 1;
      call.waited = index == 0 ? 0ms : 10ms;
    }
    return calls;
  }

  // It sleeps until its first request, and then does 100 of 10 ms each without a pause.
  static std::vector<TracedCall> never_idle() {
    std::vector<TracedCall> calls = {plain_call(Function::C_Initialize, 0, 0)};
    for (int index = 0; index < 100; ++index) {
      calls.push_back(digest_call(1000 + 10'000.0 * index, 10'000));
    }
    calls[1].sleeps = 1;
    calls[1].waited = 1ms;
    return calls;
  }

  void expect_failure(const std::string& options, const std::string& cause) {
    const CommandResult result = sandbox.run("$P11EMU predict --trace trace " + options);
    EXPECT_EQ(result.status, 1) << options;
    EXPECT_THAT(result.err, HasSubstr(cause)) << options;
  }
};

TEST_F(ServerAnswers, GivePercentilesOfWholeOperations) {
  record("trace", {growing(200, 10)});
  for (const char* command : {"trace trace", "predict --trace trace --profile sized.toml"}) {
    const JsonFields report = json(command);
    EXPECT_EQ(report.number("/operations/0/count"), 200);
    EXPECT_EQ(report.text("/operations/0/function"), "C_Digest");
    for (const auto& [key, seconds] :
         {std::pair("p50", 1e-3), {"p90", 1.8e-3}, {"p99", 1.98e-3}, {"max", 2e-3}}) {
      EXPECT_NEAR(report.number(std::string("/operations/0/") + key + "_seconds") / seconds, 1.002,
                  0.0021)
          << command << key;
    }
  }
}

TEST_F(ServerAnswers, HoldEachOperationToItsP99) {
  record("trace", {growing(200, 10)});
  p11emu("predict --trace trace --profile sized.toml --max-p99 1.99ms");
  expect_failure("--profile 1ms.toml,sized.toml --max-p99 1.97ms",
                 "--max-p99: on sized.toml, the p99 of C_Digest with sha256 is 1.98 ms");
}

TEST_F(ServerAnswers, PassNoP99ThatIsUnknown) {
  record("trace", {growing(10, 10)});
  sandbox.write("host.toml", "algorithms.default.engine = 'host'");
  expect_failure("--profile host.toml --max-p99 1s", "is unknown");
  EXPECT_EQ(json("predict --trace trace --profile host.toml").text("/p99_seconds"), "null");
  expect_failure("--profile 1ms.toml --set algorithms.sha256.supported=false --max-p99 1s",
                 "refuse");
  output_of("rm trace");
  record("trace", {{plain_call(Function::C_GetInfo, 0)}});
  expect_failure("--profile 1ms.toml --max-p99 1s", "no operation");
}

TEST_F(ServerAnswers, GiveARangeAndItsCauseUntilTheUserSettlesIt) {
  record("trace", {waiting()});
  const std::string predict = "predict --trace trace --profile 1ms.toml";
  const JsonFields open = json(predict);
  EXPECT_NEAR(open.number("/total_range_seconds/0"), 0.210, 1e-9);
  EXPECT_NEAR(open.number("/total_range_seconds/1"), 0.372, 1e-9);
  EXPECT_EQ(open.text("/doubts/0/key"), "arrivals");
  EXPECT_THAT(p11emu(predict), HasSubstr("takes 210 ms to 372 ms"));
  for (const auto& [arrivals, seconds] :
       {std::pair("sleep", 0.210), {"keep", 0.372}, {"2x", 0.192}}) {
    const JsonFields settled = json(predict + " --arrivals " + arrivals);
    EXPECT_EQ(settled.text("/arrivals"), arrivals);
    for (const char* key : {"/total_seconds", "/total_range_seconds/0", "/total_range_seconds/1"}) {
      EXPECT_NEAR(settled.number(key), seconds, 1e-9) << arrivals << key;
    }
  }
  for (const char* bad : {"0x", "2", "x", "nanx", "fast", "0/s", "3/", "''"}) {
    expect_error(predict + " --arrivals " + bad, 2, "--arrivals");
  }
}

TEST_F(ServerAnswers, AllowForAServerThatNeverCaughtUp) {
  record("trace", {never_idle()});
  const std::string predict = "predict --trace trace --profile 1ms.toml";
  const JsonFields open = json(predict);
  EXPECT_NEAR(open.number("/total_range_seconds/0"), 0.101, 1e-9);
  EXPECT_NEAR(open.number("/total_range_seconds/1"), 0.992, 1e-9);
  EXPECT_EQ(open.text("/doubts/0/key"), "backlog");
  EXPECT_THAT(open.text("/doubts/0/remedy"), HasSubstr("--arrivals"));
  EXPECT_THAT(p11emu(predict), HasSubstr("never caught up"));
  for (const auto& [arrivals, seconds] : {std::pair("sleep", 0.101), {"200/s", 0.497}}) {
    const JsonFields settled = json(predict + " --arrivals " + arrivals);
    EXPECT_EQ(settled.text("/arrivals"), arrivals);
    EXPECT_NEAR(settled.number("/total_range_seconds/0"), seconds, 1e-9);
    EXPECT_NEAR(settled.number("/total_range_seconds/1"), seconds, 1e-9);
  }
}

TEST_F(ServerAnswers, AllowForAServerWhoseQueueWasFullAtItsStart) {
  // Two workers take turns with a queue of 101 requests, of 10 ms each, and never sleep.
  std::vector<std::vector<TracedCall>> threads = {
      {plain_call(Function::C_Initialize, 0, 0)}, {}, {}};
  for (int index = 0; index < 101; ++index) {
    const int round = index / 2;
    const std::uint64_t worker = 1 + index % 2;
    threads[worker].emplace_back(digest_call(10'000.0 * round, 10'000)).call.session = worker;
  }
  record("trace", threads);
  const std::string predict =
      "predict --trace trace --profile 1ms.toml --set engines.main=2 --emulated off";
  const JsonFields open = json(predict);
  EXPECT_NEAR(open.number("/total_range_seconds/0"), 0.051, 1e-9);
  EXPECT_NEAR(open.number("/total_range_seconds/1"), 0.501, 1e-9);
  EXPECT_EQ(open.text("/doubts/0/key"), "backlog");
  EXPECT_NEAR(json(predict + " --arrivals sleep").number("/total_range_seconds/1"), 0.051, 1e-9);
}

TEST_F(ServerAnswers, AllowThatWorkersShareAQueueEvenlyOnASlowerDevice) {
  // The first of two workers got 90 of the 100 requests, of 10 us each.
  std::vector<std::vector<TracedCall>> threads = {
      {plain_call(Function::C_Initialize, 0, 0)}, {}, {}};
  for (const auto& [worker, count] : {std::pair(1U, 90), {2U, 10}}) {
    for (int index = 0; index < count; ++index) {
      threads[worker].emplace_back(digest_call(10.0 * index, 10)).call.session = worker;
    }
  }
  record("trace", threads);
  const JsonFields open =
      json("predict --trace trace --profile 1ms.toml --set engines.main=2 --emulated off");
  EXPECT_NEAR(open.number("/total_range_seconds/0"), 0.050, 1e-9);
  EXPECT_NEAR(open.number("/total_range_seconds/1"), 0.090, 1e-9);
  EXPECT_EQ(open.text("/doubts/0/key"), "unequal-workers");
}

TEST_F(ServerAnswers, SayWhenATimeHoldsOnlyForABatchJob) {
  record("trace", {growing(100, 200)});
  const std::string predict = "predict --trace trace --profile 1ms.toml";
  EXPECT_THAT(p11emu(predict), HasSubstr("may take up to the recording's 1.01 s"));
  for (const char* option : {" --arrivals sleep", " --set algorithms.sha256.per_op=20ms"}) {
    EXPECT_THAT(p11emu(predict + option), Not(HasSubstr("batch job"))) << option;
  }
}

TEST_F(ServerAnswers, TakeWhatTheUserKnowsOfTheHostAndTheClients) {
  // Two threads each work for 10 ms before nine of their ten operations.
  std::vector<std::vector<TracedCall>> threads = {
      {plain_call(Function::C_Initialize, 0, 0)}, {}, {}};
  for (const std::uint64_t session : {1, 2}) {
    for (int index = 0; index < 10; ++index) {
      threads[session].emplace_back(digest_call(10'100.0 * index, 100)).call.session = session;
    }
  }
  record("trace", threads);
  const std::string predict = "predict --trace trace --profile 1ms.toml --set engines.main=2 ";
  EXPECT_NEAR(json(predict + "--emulated off").number("/total_range_seconds/1"), 0.100, 1e-9);
  EXPECT_NEAR(json(predict + "--cores 1").number("/total_seconds"), 0.185, 0.005);
  EXPECT_GT(json(predict + "--emulated on").number("/total_seconds"), 0.102);
  EXPECT_NEAR(json(predict + "--spin on --arrivals 2x").number("/total_seconds"), 0.05, 0.005);
  EXPECT_EQ(json(predict + "--clients 2").text("/arrivals"), "follow");
  expect_error(predict + "--clients 2 --arrivals keep", 2, "leave --arrivals out");
  for (const char* option : {"--clients", "--cores", "--spin", "--emulated"}) {
    expect_error(predict + option + " 0", 2, option);
  }
}

TEST_F(ServerAnswers, PassNoLimitOnTheKindEndOfARange) {
  // As sleepers, the two stay out of each other's way. Arrivals would overload the device.
  record("trace", {waiting(), waiting(10'000, 2)});
  const std::string slow =
      "--profile 1ms.toml --set algorithms.sha256.per_op=11ms --set engines.main=1";
  const JsonFields open = json("predict --trace trace " + slow);
  const double least = open.number("/module_range_seconds/0");
  const double most = open.number("/module_range_seconds/1");
  ASSERT_GT(most, least * 1.2);
  expect_failure(slow + " --max-time " + std::to_string((least + most) / 2) + "s", "may take");
  expect_failure(slow + " --max-p99 15ms", "may be");
  p11emu("predict --trace trace --arrivals sleep --max-p99 15ms " + slow);
}

TEST_F(ServerAnswers, PassNoServerThatFallsBehind) {
  // Requests of 10 ms come every 2 ms.
  record("trace", {waiting()});
  const std::string limited = "--profile 1ms.toml --set algorithms.sha256.per_op=10ms --max-p99 ";
  expect_failure(limited + "20ms --arrivals 10x", "the server falls behind");
  p11emu("predict --trace trace " + limited + "1s --arrivals 10x");
  p11emu("predict --trace trace " + limited + "20ms --arrivals keep");
}

TEST_F(ServerAnswers, PassNoServerThatMayFallBehind) {
  // The thread may sleep between its jobs, or be given one of 100 ms every 20 ms.
  record("trace", {waiting()});
  const std::string limited =
      "--profile 1ms.toml --set algorithms.sha256.per_op=100ms --max-p99 200ms";
  expect_failure(limited, "the server may fall behind");
  p11emu("predict --trace trace --arrivals sleep " + limited);
}

TEST_F(ServerAnswers, PassNoServerThatMayNeverHaveCaughtUp) {
  record("trace", {never_idle()});
  for (const std::string time : {"1ms", "10ms", "20ms"}) {
    const std::string limited =
        "--profile 1ms.toml --max-p99 50ms --set algorithms.sha256.per_op=" + time;
    expect_failure(limited, "a server that never caught up");
    p11emu("predict --trace trace --arrivals sleep " + limited);
    p11emu("predict --trace trace --arrivals 10/s " + limited);
  }
  // No request can wait for longer than the whole run.
  p11emu("predict --trace trace --profile 1ms.toml --max-p99 1s");
}

TEST_F(ServerAnswers, OpenWithTheLimitThatIsNotMet) {
  record("trace", {growing(10, 10)});
  EXPECT_THAT(sandbox.run("$P11EMU predict --trace trace --profile 1ms.toml --max-time 5ms").out,
              testing::StartsWith("The limit --max-time is not met: 1ms.toml takes 10"));
}

TEST_F(ServerAnswers, CompareWithABaseline) {
  record("before", {growing(100, 20)});
  record("trace", {growing(100, 10)});
  const std::string predict = "predict --trace trace --profile sized.toml --baseline ";
  const JsonFields report = json(predict + "before");
  EXPECT_EQ(report.text("/baseline/0/figure"), "module_seconds");
  EXPECT_NEAR(report.number("/baseline/0/before"), 0.101, 1e-9);
  EXPECT_NEAR(report.number("/baseline/0/change"), -0.5, 1e-9);
  EXPECT_EQ(report.text("/baseline/4/figure"), "p99_seconds");
  EXPECT_NEAR(report.number("/baseline/4/change"), -0.5, 1e-9);
  EXPECT_THAT(p11emu(predict + "before"), HasSubstr("falls from 101 ms to 50.5 ms, by 50.0%"));
  EXPECT_THAT(p11emu(predict + "trace"), HasSubstr("stays at 50.5 ms"));
  expect_error(predict + "missing", 1, "missing");
}

TEST_F(ServerAnswers, SayWhenTheyRestOnAssumedFigures) {
  record("trace", {growing(10, 10)});
  for (const char* options :
       {"aws-cloudhsm", "1ms.toml,aws-cloudhsm", "aws-cloudhsm --sweep cluster.units=1,2"}) {
    EXPECT_THAT(p11emu(std::string("predict --format json --trace trace --profile ") + options),
                HasSubstr("The times on aws-cloudhsm rest on assumed figures"));
  }
  EXPECT_THAT(p11emu("predict --trace trace --profile 1ms.toml"), Not(HasSubstr("assumed")));
}

// On the real clock, so only lower bounds.
TEST_F(ServerAnswers, RecordingTellsASleepFromWork) {
  sandbox.set("P11EMU_TRACE", sandbox.path("trace"));
  {
    const Client client;
    CK_INFO info{};
    check(client->C_GetInfo(&info));
    std::this_thread::sleep_for(30ms);
    check(client->C_GetInfo(&info));
    for (const std::clock_t start = std::clock(); std::clock() - start < CLOCKS_PER_SEC / 50;) {
    }
    std::this_thread::sleep_for(5ms);
    check(client->C_GetInfo(&info));
  }
  std::vector<TracedCall> calls = calls_in(sandbox.path("trace"));
  std::erase_if(calls, [](const auto& each) { return each.call.function != Function::C_GetInfo; });
  ASSERT_GE(calls.size(), 3);
  const TracedCall& slept = calls.end()[-2];
  const TracedCall& worked = calls.back();
  EXPECT_GE(slept.sleeps, 1);
  EXPECT_GE(slept.waited + slept.stalled, 20ms);
  EXPECT_GE(worked.start - slept.end() - worked.waited - worked.stalled, 15ms);
}

}  // namespace
}  // namespace p11emu::test
