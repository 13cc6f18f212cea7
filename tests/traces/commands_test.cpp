#include "tests/clients/support/command_test.h"
#include "tests/support/client.h"
#include "tests/support/paths.h"

namespace p11emu::test {
namespace {

class TraceCommands : public CommandTest {
 protected:
  // hash.sh makes 64 updates of 64 bytes, and C_DigestFinal.
  TraceCommands() {
    sandbox.write("message", std::string(4096, 'm'));
    sandbox.write(
        "hash.sh",
        "pkcs11-tool --module $P11EMU_MODULE --hash -m SHA256 -i message -o digest 2>/dev/null");
    sandbox.write("slow.toml", "device.setup = '100us'");
    output_of("pkcs11-tool --module $MODULE --init-token --label demo --so-pin 12345678");
  }

  void record() { p11emu("run --trace app.trace -- sh hash.sh"); }
};

TEST_F(TraceCommands, RunSummarisesOnStandardError) {
  const CommandResult result = sandbox.run(
      "$P11EMU run --profile slow.toml --format json -- sh -c 'sh hash.sh; mkdir d; cp message d; "
      "cd d; sh ../hash.sh; echo mine'");
  EXPECT_EQ(result.out, "mine\n");
  const JsonFields summary(result.err);
  EXPECT_EQ(summary.number("/processes"), 2);
  EXPECT_EQ(summary.number("/requests"), 130);
  EXPECT_GE(summary.number("/module_seconds"), 0.0129);
  EXPECT_EQ(summary.text("/time/0/part"), "setup");
  EXPECT_NEAR(summary.number("/time/0/seconds"), 0.013, 1e-9);
  EXPECT_EQ(summary.number("/sizes/0/up_to_bytes"), 64);
  EXPECT_EQ(summary.number("/sizes/0/calls"), 128);
  EXPECT_TRUE(summary.has("/advice/1/key"));
}

TEST_F(TraceCommands, RunWithoutDelayWaitsForNothingAndStillPredicts) {
  // With its delay, this would outlast the test's time limit.
  sandbox.write("glacial.toml", "device.setup = '60s'");
  const CommandResult result =
      sandbox.run("$P11EMU run --profile glacial.toml --delay off --trace app.trace -- sh hash.sh");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.err, testing::AllOf(HasSubstr("Delay was off"), Not(HasSubstr("missing"))));
  EXPECT_EQ(json("trace app.trace").text("/requests"), "null");
  EXPECT_NEAR(json("predict --trace app.trace --profile glacial.toml").number("/module_seconds"),
              65 * 60, 1e-6);
  expect_error("run --delay never -- true", 2, "--delay");
}

TEST_F(TraceCommands, RunAndPredictGiveTheSameRuleForARefusal) {
  sandbox.write("strict.toml", R"([rules.short-input]
    when = { call = 'C_DigestUpdate', total_bytes = { above = 4032 } }
    refuse = 'CKR_DATA_LEN_RANGE'
    why = 'It takes less than 4 KiB.'
    instead = 'Hash on the host.'
    source = 'The manual')");
  record();
  for (const std::string command :
       {"run --profile strict.toml --delay off --trace strict.trace --format json -- sh hash.sh "
        "2>&1 >/dev/null",
        "trace strict.trace --format json",
        "predict --trace app.trace --profile strict.toml --format json",
        "predict --trace strict.trace --profile strict.toml --format json"}) {
    SCOPED_TRACE(command);
    const JsonFields report(sandbox.run("$P11EMU " + command).out);
    EXPECT_EQ(report.number("/refused_calls"), 1);
    for (const auto& [key, text] : {std::pair("function", "C_DigestUpdate"),
                                    {"code", "CKR_DATA_LEN_RANGE"},
                                    {"rule", "short-input"},
                                    {"cause", "It takes less than 4 KiB."},
                                    {"instead", "Hash on the host."},
                                    {"source", "The manual"}}) {
      EXPECT_EQ(report.text(std::string("/refusals/0/") + key), text);
    }
  }
  expect_error("predict --trace strict.trace --profile slow.toml --max-time 1s >/dev/null", 1,
               "the traced device refused 1 call");
}

TEST_F(TraceCommands, PredictKeepsARefusalThatOnlyTheLiveRunCouldShow) {
  sandbox.write("locked.toml",
                "[rules.r]\nwhen = { call = 'C_DigestInit', login = 'none' }\nrefuse = "
                "'CKR_USER_NOT_LOGGED_IN'");
  EXPECT_NE(sandbox.run("$P11EMU run --profile locked.toml --trace app.trace -- sh hash.sh").status,
            0);
  expect_error("predict --trace app.trace --profile locked.toml >/dev/null", 1,
               "would refuse 1 call");
}

TEST_F(TraceCommands, RunPassesOnArgumentsStatusAndSignals) {
  EXPECT_EQ(p11emu("run -- printf '<%s>' '[a,b]' '' -- --profile '{}' %%"),
            "<[a,b]><><--><--profile><{}><%%>");
  EXPECT_EQ(p11emu("run printf '<%s>' '[a,b]' '{}' %% $'\\1'"), "<[a,b]><{}><%%><\1>");
  expect_error("trace one -- '[a,b]'", 2, "[a,b]");
  EXPECT_EQ(sandbox.run("$P11EMU run -- sh -c 'exit 7'").status, 7);
  EXPECT_EQ(sandbox.run("trap '' CHLD; exec $P11EMU run -- sh -c 'exit 7' 2>/dev/full").status, 7);
  EXPECT_EQ(sandbox.run("$P11EMU run -- sh -c 'rm $P11EMU_TRACE; kill -KILL $$'").status, 137);
  expect_error("run -- ./missing", 127, "cannot run \"./missing\"");
  EXPECT_EQ(sandbox
                .run(R"sh(mkfifo ready
    $P11EMU run -- sh -c 'trap "exit 42" TERM; echo > ready; while :; do sleep 0.05; done' &
    read < ready; kill -TERM $!; wait $!)sh")
                .status,
            42);
}

TEST_F(TraceCommands, RunKeepsTheDeviceForAWholeScript) {
  sandbox.write("faulty.toml", "[[faults]]\ncall = 'C_DigestFinal'\nafter = 1\ncount = 1");
  EXPECT_EQ(p11emu("run --profile faulty.toml -- sh -c 'for n in 1 2 3; do sh hash.sh >/dev/null; "
                   "echo $?; done'"),
            "0\n1\n0\n");
}

TEST_F(TraceCommands, RunOpensWithTheFaultsThatStruck) {
  sandbox.write("faulty.toml", "[[faults]]\ncall = 'C_DigestFinal'\ncode = 'CKR_DEVICE_MEMORY'");
  EXPECT_THAT(sandbox.run("$P11EMU run --profile faulty.toml --trace app.trace -- sh hash.sh").err,
              testing::ContainsRegex("^The program [^\n]* Injected faults made 1 call fail.\n"));
  const JsonFields summary = json("trace app.trace");
  EXPECT_EQ(summary.number("/injected_errors"), 1);
  EXPECT_EQ(summary.text("/faults/0/function"), "C_DigestFinal");
  EXPECT_EQ(summary.text("/faults/0/code"), "CKR_DEVICE_MEMORY");

  sandbox.write(
      "stalls.toml",
      "[[faults]]\ncall = 'C_DigestUpdate'\neffect = 'stall'\nduration = '1ms'\ncount = 2");
  EXPECT_THAT(sandbox.run("$P11EMU run --profile stalls.toml -- sh hash.sh").err,
              testing::ContainsRegex("^The program [^\n]* Faults struck 2 calls in all"));
  EXPECT_THAT(sandbox.run("$P11EMU run --profile slow.toml -- sh hash.sh").err,
              Not(testing::ContainsRegex("[Ff]aults")));
}

TEST_F(TraceCommands, RunOpensWithWhyTheProgramFoundNoToken) {
  const auto summary = [&](const std::string& settings, const std::string& arguments) {
    return sandbox
        .run(settings + " $P11EMU run -- sh -c 'pkcs11-tool --module $P11EMU_MODULE " + arguments +
             " >/dev/null 2>&1'")
        .err;
  };
  EXPECT_THAT(summary("P11EMU_TOKEN_DIR=$PWD/empty", "--hash -m SHA256 -i message"),
              testing::ContainsRegex("^The program found no token, because there is none in "
                                     ".*/empty. Make one with 'p11emu token init"));
  EXPECT_THAT(summary("", "--token-label dmeo -O"),
              testing::StartsWith("The program failed without opening a session"));
  EXPECT_THAT(summary("", "--list-slots"), testing::StartsWith("The program spent"));
  EXPECT_THAT(summary("", "--read-object --type cert --id 99"),
              testing::StartsWith("The program spent"));
}

TEST_F(TraceCommands, RunRegistersTheModuleWithP11KitForThatRunAlone) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "With ASan preloaded, p11tool hangs at exit once it has listed the tokens.";
#endif
  sandbox.write("config/app/old", "kept\n");
  sandbox.write("config/pkcs11/modules/mine.module", "module: " + softhsm_path().string());
  sandbox.write("list.sh", R"sh(cd "$XDG_CONFIG_HOME"; p11tool --list-token-urls
    cat app/old; ls pkcs11/modules; mkdir new; echo saved > new/file; echo too > app/file)sh");
  sandbox.set("XDG_CONFIG_HOME", sandbox.path("config"));
  EXPECT_THAT(output_of("unshare --map-user=1000 $P11EMU run --p11-kit -- sh list.sh"),
              testing::AllOf(HasSubstr("token=demo"), HasSubstr("kept\nmine.module")));
  EXPECT_EQ(output_of("cd config; cat new/file app/file; ls pkcs11/modules"),
            "saved\ntoo\nmine.module\n");
  EXPECT_THAT(output_of("unshare --map-user=1000 $P11EMU run -- p11tool --list-token-urls"),
              Not(HasSubstr("token=demo")));
  EXPECT_THAT(sandbox.run("unshare --map-root-user $P11EMU run --p11-kit -- true").err,
              HasSubstr("only /etc/pkcs11 for root"));
}

TEST_F(TraceCommands, RunReplacesOnlyATrace) {
  record();
  record();
  expect_error("run --trace app.trace -- ./missing", 127, "cannot run");
  expect_error("trace app.trace --html app.trace", 1, "which is not HTML");
  EXPECT_EQ(json("trace app.trace").number("/processes"), 1);
  expect_error("run --trace message -- true", 1, "is not a p11emu trace");
  EXPECT_EQ(sandbox.read("message").size(), 4096);
  EXPECT_THAT(sandbox.run("$P11EMU run -- true").err,
              testing::StartsWith("The program did not use p11emu"));
}

TEST_F(TraceCommands, TracePrintsAndExportsEveryCall) {
  record();
  const auto calls = static_cast<int>(json("trace app.trace").number("/calls"));
  const std::string text = p11emu("trace app.trace --as text");
  EXPECT_EQ(std::ranges::count(text, '\n'), calls + 1);
  EXPECT_THAT(text, testing::ContainsRegex(
                        R"(C_DigestUpdate\(CKM_SHA256, session=[0-9]+, in=64\) = CKR_OK)"));
  const JsonFields events(p11emu("trace app.trace --as perfetto"));
  EXPECT_EQ(events.text("/traceEvents/0/args/name"), "pkcs11-tool");
  EXPECT_EQ(events.text("/traceEvents/" + std::to_string(calls) + "/name"), "C_Finalize");
}

TEST_F(TraceCommands, PredictAnswersWhatIfs) {
  record();
  const std::string slow = "predict --trace app.trace --profile slow.toml";
  const JsonFields plain = json(slow);
  EXPECT_EQ(plain.number("/calls"), json("trace app.trace").number("/calls"));
  EXPECT_EQ(plain.number("/requests"), 65);
  EXPECT_NEAR(plain.number("/module_seconds"), 65e-4, 1e-12);
  EXPECT_GT(plain.number("/total_seconds"), 65e-4);
  EXPECT_EQ(plain.text("/advice/1/key"), "coalesce");
  EXPECT_NEAR(plain.number("/advice/1/saved_seconds"), 64e-4, 1e-12);
  EXPECT_FALSE(json(slow + " --advice off").has("/advice/0/key"));
  EXPECT_EQ(json(slow + " --coalesce 1KiB").number("/requests"), 5);
  EXPECT_NEAR(
      json(slow + " --set device.setup=1ms --set bus.round_trip=2ms").number("/module_seconds"),
      0.195, 1e-12);

  const JsonFields swept = json(slow + " --sweep device.setup=10us..100ms --html plot.html");
  EXPECT_NEAR(swept.number("/sweep/4/module_seconds"), 65e-3, 1e-12);
  EXPECT_THAT(sandbox.read("plot.html"), HasSubstr("Time against device.setup"));
  EXPECT_EQ(json(slow + " --sweep coalesce=off,2KiB").number("/sweep/1/requests"), 3);
  for (const char* typo : {" --set engines.mian=4", " --sweep engines.mian=1,2"}) {
    EXPECT_THAT(output_of("$P11EMU " + slow + typo), HasSubstr("runs on engines.mian"));
  }
}

TEST_F(TraceCommands, PredictRanksDevicesThatRefuseLast) {
  record();
  sandbox.write("single.toml", "device.multipart = false");
  const JsonFields ranked =
      json("predict --trace app.trace --profile single.toml,usb-token --profile pci-3des");
  EXPECT_EQ(ranked.text("/devices/0/profile"), "pci-3des");
  EXPECT_EQ(ranked.text("/devices/2/profile"), "single.toml");
  EXPECT_EQ(ranked.number("/refusals/0/calls"), 64);
  EXPECT_EQ(json("predict --trace app.trace --profile single.toml --coalesce 8KiB")
                .number("/refused_calls"),
            0);
}

TEST_F(TraceCommands, PredictRanksADeviceWithTooFewSessionsLast) {
  sandbox.set("P11EMU_TOKEN_DIR", sandbox.path("others"));
  sandbox.set("P11EMU_TRACE", sandbox.path("app.trace"));
  {
    const Client client;
    ASSERT_NE(client.open_session(), client.session());
  }
  sandbox.write("one.toml", "device.max_sessions = 1");
  const std::string predict = "predict --trace app.trace --advice off --profile one.toml,slow.toml";
  EXPECT_EQ(json(predict).text("/devices/0/profile"), "slow.toml");
  EXPECT_THAT(p11emu(predict), HasSubstr("one.toml allows 1 sessions"));
}

TEST_F(TraceCommands, PredictSaysWhatAProfileDoesNotPrice) {
  record();
  const std::string unpriced = "has no price for sha256";
  EXPECT_THAT(p11emu("predict --trace app.trace --profile slow.toml"), HasSubstr(unpriced));
  EXPECT_THAT(p11emu("predict --trace app.trace --profile pci-3des"),
              testing::Not(HasSubstr(unpriced)));
}

TEST_F(TraceCommands, BadInputGetsItsCause) {
  record();
  const std::string predict = "predict --profile pci-3des --trace ";
  expect_error(predict + "message", 1, "is not a p11emu trace, nor a log");
  expect_error(predict + "$MODULE", 1, "is not a p11emu trace, nor a log");
  expect_error(predict + "app.trace --set bus.speed=1MB/s", 2, "bus.speed: unknown key");
  expect_error(predict + "app.trace --sweep bus.width=1B..16B", 2, "takes a list");
  expect_error(predict + "app.trace --set bus.bandwidth", 2, "expected KEY=VALUE");
  expect_error(predict + "app.trace --sweep device.dual=serial..parallel", 2, "expected a range");
  expect_error("predict --trace app.trace", 2, "--profile is required");
  output_of("head -c 5000 app.trace > cut");
  EXPECT_THAT(sandbox.run("$P11EMU " + predict + "cut").err, HasSubstr("\"cut\" is truncated"));
}

TEST_F(TraceCommands, NamesStayText) {
  sandbox.write("=<b>.toml", "");
  output_of(R"sh(ln -s "$(command -v pkcs11-tool)" $'"\xff\\'
    P11EMU_PROFILE='=<b>.toml' P11EMU_TRACE=app.trace ./$'"\xff\\' --module $MODULE -L)sh");
  EXPECT_EQ(JsonFields(p11emu("trace app.trace --as perfetto")).text("/traceEvents/0/args/name"),
            "\"\ufffd\\");
  for (const std::string command :
       {"trace app.trace", "predict --trace app.trace --profile '=<b>.toml'"}) {
    EXPECT_THAT(p11emu(command + " --format csv --html page.html"), HasSubstr("'=<b>.toml"));
    EXPECT_THAT(sandbox.read("page.html"), HasSubstr("=&lt;b&gt;.toml"));
    EXPECT_THAT(sandbox.read("page.html"), Not(HasSubstr("<b>.toml")));
  }
}

}  // namespace
}  // namespace p11emu::test
