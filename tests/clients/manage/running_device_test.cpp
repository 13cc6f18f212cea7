// `p11emu top` and `p11emu fault`, with this process as the application.
#include <fmt/core.h>
#include <unistd.h>

#include <future>

#include "tests/clients/support/command_test.h"
#include "tests/support/client.h"

namespace p11emu::test {
namespace {

using namespace std::chrono_literals;

class RunningDevice : public CommandTest {
 protected:
  void start(std::string_view profile = "") {
    sandbox.use_profile(profile);
    client.emplace();
  }

  std::string random_bytes() {
    std::array<CK_BYTE, 8> bytes{};
    return return_value_name(
        (*client)->C_GenerateRandom(client->session(), bytes.data(), bytes.size()));
  }

  std::size_t tokens_present() {
    CK_ULONG count = 0;
    check((*client)->C_GetSlotList(CK_TRUE, nullptr, &count));
    return count;
  }

  // Runs `p11emu top` on a terminal, and types the keys once it has drawn.
  std::string on_terminal(const std::string& arguments, const std::string& keys) {
    return output_of(fmt::format(
        "rm -f screen; (until grep -qs overruns screen; do sleep 0.05; done; printf '{}') | "
        "script -qefc 'exec $P11EMU top {}' screen",
        keys, arguments));
  }

  std::optional<Client> client;
};
using Top = RunningDevice;
using FaultCommand = RunningDevice;
using FindingTheDevice = RunningDevice;

TEST_F(Top, CountsRequestsSessionsAndBusyEngines) {
  start(
      "[device]\nmax_sessions = 5\n[engines]\nrng = 2\n"
      "[algorithms.random]\nengine = 'rng'\nper_op = '10ms'");
  static_cast<void>(client->open_session());
  for (int request = 0; request < 3; ++request) {
    EXPECT_EQ(random_bytes(), "CKR_OK");
  }
  const auto fields = json("top --interval 600s");
  EXPECT_EQ(fields.text("/condition"), "ready");
  EXPECT_EQ(fields.number("/total_requests"), 3);
  EXPECT_EQ(fields.number("/max_sessions"), 5);
  EXPECT_EQ(fields.number("/processes/0/pid"), getpid());
  EXPECT_EQ(fields.number("/processes/0/sessions"), 2);
  const double window = fields.number("/window_seconds");
  EXPECT_NEAR(fields.number("/requests_per_second") * window, 3, 1e-6);
  EXPECT_EQ(fields.text("/engines/1/engine"), "rng");
  EXPECT_NEAR(fields.number("/engines/1/utilisation") * window * 2, 0.030, 1e-6);
  EXPECT_THAT(
      p11emu("top --interval 600s"),
      testing::ContainsRegex("^The device serves .* busiest engines are .*Requests a second"));
  EXPECT_THAT(p11emu("top --format csv"), HasSubstr("queue_length"));
}

TEST_F(Top, ShowsEachUnitAndTheLatency) {
  start("cluster.units = 3\nengines.main = 2\nalgorithms.random.per_op = '10ms'");
  EXPECT_EQ(json("fault unplug --unit 2").number("/units_out"), 1);
  for (int request = 0; request < 4; ++request) {
    EXPECT_EQ(random_bytes(), "CKR_OK");
  }
  const auto fields = json("top --interval 600s");
  const double window = fields.number("/window_seconds");
  EXPECT_EQ(fields.text("/condition"), "ready");
  EXPECT_EQ(fields.number("/engines/0/count"), 6);
  EXPECT_NEAR(fields.number("/engines/0/utilisation") * window * 6, 0.040, 1e-6);
  EXPECT_EQ(fields.text("/units/1/condition"), "out");
  EXPECT_EQ(fields.number("/units/1/requests_per_second"), 0);
  EXPECT_NEAR(fields.number("/units/2/requests_per_second") * window, 2, 1e-6);
  EXPECT_NEAR(fields.number("/units/2/utilisation") * window * 2, 0.020, 1e-6);
  // The model's own time, whatever the host took.
  EXPECT_NEAR(fields.number("/p99_seconds"), 0.010, 0.00005);
}

TEST_F(FaultCommand, TakesUnitsOutAndBringsThemBack) {
  start("cluster.units = 2");
  EXPECT_EQ(json("fault reset --unit 1").number("/units_out"), 0);
  EXPECT_EQ(json("fault unplug --unit 1").text("/condition"), "ready");
  EXPECT_EQ(random_bytes(), "CKR_OK");
  EXPECT_EQ(json("fault unplug --unit 2").text("/condition"), "unplugged");
  EXPECT_EQ(tokens_present(), 0);
  EXPECT_EQ(json("fault plug --unit 1").number("/units_out"), 1);
  EXPECT_GT(tokens_present(), 0);
  EXPECT_EQ(json("fault plug").number("/units_out"), 0);

  p11emu("fault unplug --unit 2 --call C_Sign");
  EXPECT_EQ(json("fault list").number("/faults/0/unit"), 2);
  expect_error("fault unplug --unit 3", 1, "there is no unit 3");
  expect_error("fault unplug --unit 1 --process 1", 2, "out for every process");
}

TEST_F(Top, AndTheListOfFaultsOpenWithTheStateOfTheDevice) {
  using testing::StartsWith;
  start("cluster.units = 2");
  EXPECT_THAT(p11emu("top --interval 1ns"), StartsWith("The device is idle.\n"));
  EXPECT_THAT(p11emu("fault list"), StartsWith("No fault is armed.\n"));
  p11emu("fault error --call C_GenerateRandom");
  EXPECT_EQ(random_bytes(), "CKR_DEVICE_ERROR");
  EXPECT_THAT(p11emu("fault list"),
              StartsWith("1 fault is armed. Those listed have struck 1 time.\n"));
  p11emu("fault unplug --unit 1");
  EXPECT_THAT(p11emu("top --interval 1ns"),
              StartsWith("The device is idle. 1 unit is out. 1 fault is armed.\n"));
  p11emu("fault unplug");
  EXPECT_THAT(p11emu("top"), StartsWith("The device is unplugged."));
}

TEST_F(Top, IsLiveOnATerminalUntilQOrCtrlC) {
  start();
  for (const std::string keys : {"q", "\\003"}) {
    const std::string screen = on_terminal("", keys);
    EXPECT_THAT(screen, HasSubstr("Press q to quit"));
    EXPECT_THAT(screen, testing::EndsWith("\x1b[?1049l"));
  }
  EXPECT_EQ(JsonFields(on_terminal("--format json", "")).text("/report"), "top");
}

TEST_F(Top, LetsProcessesAttachWhileItWatches) {
  start();
  output_of(
      "(until grep -qs overruns screen; do sleep 0.05; done;"
      " timeout 60 pkcs11-tool --module $MODULE -L >slots; printf q) | "
      "script -qefc 'exec $P11EMU top --interval 600s' screen; grep test slots");
}

TEST_F(FaultCommand, ResetEndsSessionsAtOnce) {
  start();
  EXPECT_EQ(json("fault reset").text("/condition"), "ready");
  EXPECT_EQ(random_bytes(), "CKR_SESSION_HANDLE_INVALID");
  EXPECT_NO_THROW(static_cast<void>(client->open_session()));
  EXPECT_EQ(json("fault reset --duration 600s").text("/condition"), "resetting");
  EXPECT_ANY_THROW(static_cast<void>(client->open_session()));
  p11emu("fault clear");
  EXPECT_NO_THROW(static_cast<void>(client->open_session()));
}

TEST_F(FaultCommand, UnplugLastsUntilPlug) {
  start();
  p11emu("fault unplug");
  EXPECT_EQ(tokens_present(), 0);
  EXPECT_EQ(json("top").text("/condition"), "unplugged");
  p11emu("fault plug");
  EXPECT_GT(tokens_present(), 0);
}

TEST_F(FaultCommand, WithACallAnUnplugWaitsForIt) {
  start();
  p11emu("fault unplug --call C_GenerateRandom --after 1 --count 1");
  EXPECT_EQ(random_bytes(), "CKR_OK");
  EXPECT_EQ(random_bytes(), "CKR_DEVICE_REMOVED");
  EXPECT_EQ(tokens_present(), 0);
}

TEST_F(FaultCommand, AnErrorStrikesAsOftenAsAsked) {
  start();
  p11emu("fault error --probability 0");
  p11emu("fault error --call 'c_generate*' --code ckr_device_memory --after 1 --count 2");
  for (const char* result : {"CKR_OK", "CKR_DEVICE_MEMORY", "CKR_DEVICE_MEMORY", "CKR_OK"}) {
    EXPECT_EQ(random_bytes(), result);
  }
  p11emu("fault error");
  for (int call = 0; call < 3; ++call) {
    EXPECT_EQ(random_bytes(), "CKR_DEVICE_ERROR");
  }
  EXPECT_EQ(json("top").number("/strikes"), 5);
  EXPECT_EQ(json("fault clear").number("/armed_faults"), 0);
  EXPECT_EQ(random_bytes(), "CKR_OK");
}

TEST_F(FaultCommand, AStallLastsItsDurationOrUntilClear) {
  start();
  p11emu("fault stall --duration 50ms --count 1 --code CKR_FUNCTION_FAILED");
  const auto before = std::chrono::steady_clock::now();
  EXPECT_EQ(random_bytes(), "CKR_FUNCTION_FAILED");
  EXPECT_GE(std::chrono::steady_clock::now() - before, 50ms);

  p11emu("fault stall");
  auto call = std::async(std::launch::async, [this] { return random_bytes(); });
  EXPECT_EQ(call.wait_for(200ms), std::future_status::timeout);
  p11emu("fault clear");
  EXPECT_EQ(call.get(), "CKR_OK");
}

TEST_F(FaultCommand, RefusesWhatMakesNoSenseAndArmsNothing) {
  start();
  for (const auto& [arguments, cause] : {std::pair("", "name a command"),
                                         {"reset --count 1", "need --call"},
                                         {"error --call C_Sing", "such as \"C_Sign\""},
                                         {"error --code CKR_OK", "expected an error"},
                                         {"error --probability nan", "from 0 to 1"},
                                         {"error --count 0", "expected 1 to"},
                                         {"error --duration 1s", "--duration"},
                                         {"unplug --duration 0s", "above zero"}}) {
    expect_error(std::string("fault ") + arguments, 2, cause);
  }
  EXPECT_EQ(json("top").number("/armed_faults"), 0);
  EXPECT_EQ(random_bytes(), "CKR_OK");
}

TEST_F(FindingTheDevice, SaysWhyThereIsNone) {
  client.emplace();
  expect_error("top", 1, "\"instant\" has one");
  expect_error("fault reset --profile none", 1, "\"none\" has no device");
  client.reset();
  start();
  client.reset();
  expect_error("fault reset", 1, "only while a process");
}

TEST_F(FindingTheDevice, AnEditedBrokenOrRemovedProfileHidesNothing) {
  start();
  for (const std::string change : {"echo 'description = \"new\"' >profile.toml",
                                   "echo '[' >profile.toml", "rm profile.toml"}) {
    output_of(change);
    EXPECT_EQ(json("top").number("/processes/0/pid"), getpid());
    EXPECT_EQ(json("top --profile ./profile.toml").number("/processes/0/pid"), getpid());
  }
}

TEST_F(FindingTheDevice, TakesTheOnlyOneAndNeverAnother) {
  start();
  sandbox.set("P11EMU_PROFILE", std::nullopt);
  EXPECT_EQ(json("top").text("/profile"), sandbox.path("profile.toml"));
  expect_error("fault reset --profile usb-token", 1, "profile.toml");
  sandbox.set("P11EMU_TOKEN_DIR", sandbox.path("elsewhere"));
  expect_error("fault reset", 1, "no device is running");
  EXPECT_EQ(random_bytes(), "CKR_OK");
}

TEST_F(FindingTheDevice, ListsTheChoicesIfThereAreSeveral) {
  start();
  sandbox.set("P11EMU_PROFILE", std::nullopt);
  output_of(R"(
    $P11EMU bench concurrency --profile usb-token --processes none --budget 600s >/dev/null &
    trap "kill $!; wait" EXIT
    until $P11EMU top --profile usb-token >/dev/null 2>&1; do kill -0 $!; sleep 0.05; done
    if $P11EMU fault reset 2>choices; then exit 1; fi
    $P11EMU top --pid $! --format json >chosen)");
  EXPECT_THAT(sandbox.read("choices"),
              HasSubstr(fmt::format("profile.toml\" (--pid {})", getpid())));
  EXPECT_THAT(sandbox.read("choices"), HasSubstr("\"usb-token\""));
  EXPECT_EQ(JsonFields(sandbox.read("chosen")).text("/profile"), "usb-token");
}

}  // namespace
}  // namespace p11emu::test
