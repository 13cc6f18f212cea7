#include "clients/process/worker.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <memory>
#include <stdexcept>
#include <string>

#include "clients/cli/command.h"
#include "clients/process/shared_with_workers.h"

namespace p11emu::test {
namespace {

using clients::Worker;

// Longer than the test's own time limit, so that no test depends on it.
constexpr Duration kAmpleTime = std::chrono::hours(1);
// More than a socket holds.
constexpr std::size_t kLongMessage = 4 << 20;

Worker::Service obedient() {
  return [](const std::string& order) {
    if (order == "misuse") {
      throw clients::UsageError("wrong option");
    }
    if (order == "fail") {
      throw std::logic_error("wrong state");
    }
    if (order == "die") {
      std::raise(SIGKILL);
    }
    while (order == "hang") {
      pause();
    }
    return order;
  };
}

TEST(Worker, AnswersWholeWhateverTheLength) {
  Worker worker(obedient);
  EXPECT_EQ(worker.ask("", kAmpleTime), "");
  const std::string long_one(kLongMessage, 'F');
  EXPECT_TRUE(worker.ask(long_one, kAmpleTime) == long_one);
}

TEST(Worker, PassesOnWhatItThrowsAndGoesOn) {
  Worker worker(obedient);
  EXPECT_THAT([&] { worker.ask("misuse", kAmpleTime); },
              testing::ThrowsMessage<clients::UsageError>(testing::StrEq("wrong option")));
  EXPECT_THAT([&] { worker.ask("fail", kAmpleTime); },
              testing::ThrowsMessage<std::runtime_error>(testing::StrEq("wrong state")));
  EXPECT_EQ(worker.ask("more", kAmpleTime), "more");
}

TEST(Worker, TellsACrashFromAHang) {
  Worker crashing(obedient);
  EXPECT_EQ(crashing.ask("die", kAmpleTime), std::nullopt);
  EXPECT_FALSE(crashing.has_hung());
  EXPECT_EQ(crashing.ask("more", kAmpleTime), std::nullopt);

  Worker hanging(obedient);
  EXPECT_EQ(hanging.ask("hang", std::chrono::milliseconds(1)), std::nullopt);
  EXPECT_TRUE(hanging.has_hung());
  EXPECT_EQ(kill(hanging.id(), 0), -1);
}

// As when one of several callers fails, and the others are still at work.
TEST(Worker, ClearsUpEvenIfItsAnswerIsNeverAwaited) {
  const auto has_cleared_up = clients::shared_with_workers<std::atomic<bool>>();
  {
    const Worker worker([&] {
      const std::shared_ptr<void> owned(nullptr, [&](void* /*none*/) { *has_cleared_up = true; });
      return [owned](const std::string& /*question*/) { return std::string(kLongMessage, 'x'); };
    });

    worker.begin("");
  }
  EXPECT_TRUE(*has_cleared_up);
}

}  // namespace
}  // namespace p11emu::test
