// The last calls of a program that was killed, and the programs that fetch them.
#include "emulator/trace/spool.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "emulator/trace/open_file.h"
#include "tests/emulator/trace/made_trace.h"

namespace p11emu::test {
namespace {

// All at one instant, which is too fast to save each.
constexpr std::size_t kHurriedCalls = 200;

[[noreturn]] void record_and_be_killed(const std::filesystem::path& path) {
  TraceFile file(path);
  TraceLane lane(file);
  lane.write(TracedProcess{.id = 10});
  lane.write(ThreadRecord{lane.id(), 1});
  for (std::size_t call = 0; call < kHurriedCalls; ++call) {
    lane.write(TracedCall{.call = {.function = Function::C_GetInfo}});
    if (lane.needs_securing(Instant())) {
      lane.secure(Instant());
    }
  }
  raise(SIGKILL);
  std::abort();
}

// The last one, which the writer was filling.
ChunkHeader last_chunk_of(const std::filesystem::path& path) {
  const OpenFile file(path, O_RDONLY);
  ChunkHeader chunk;
  for (std::uint64_t offset = kTraceBlock; offset < file.size(); offset += chunk.size) {
    file.read_at(offset, &chunk, sizeof chunk);
  }
  return chunk;
}

volatile std::sig_atomic_t spool_of_rival = 0;
void* volatile memory_of_rival = nullptr;

// Attaches to the spool, as a second collector would, just as this thread opens the trace. The
// kernel sends the signal from within that call, so the moment is always the same.
class RivalCollector {
 public:
  RivalCollector(const std::filesystem::path& trace, std::uint32_t spool) {
    spool_of_rival = static_cast<int>(spool - 1);
    memory_of_rival = nullptr;
    before_ = std::signal(SIGIO, [](int) { memory_of_rival = shmat(spool_of_rival, nullptr, 0); });
    const f_owner_ex this_thread{F_OWNER_TID, gettid()};
    fcntl(watcher_, F_SETFL, O_ASYNC);
    fcntl(watcher_, F_SETOWN_EX, &this_thread);
    is_watching_ = inotify_add_watch(watcher_, trace.c_str(), IN_OPEN | IN_ONESHOT) >= 0;
  }
  RivalCollector(const RivalCollector&) = delete;
  RivalCollector& operator=(const RivalCollector&) = delete;
  ~RivalCollector() {
    close(watcher_);
    std::signal(SIGIO, before_);
    shmdt(memory_of_rival);
  }

  [[nodiscard]] bool is_watching() const { return is_watching_; }

 private:
  int watcher_ = inotify_init1(IN_CLOEXEC);
  sighandler_t before_;
  bool is_watching_;
};

TEST(Spool, ACollectorThatMeetsAnotherLosesNoCall) {
  if (unshare(CLONE_NEWIPC) != 0) {
    GTEST_SKIP() << "This process may not make namespaces, so other tests might collect first.";
  }
  const Sandbox sandbox;
  const std::filesystem::path path = sandbox.path("trace");
  const pid_t writer = fork();
  if (writer == 0) {
    record_and_be_killed(path);
  }
  ASSERT_EQ(waitpid(writer, nullptr, 0), writer);
  const std::uint32_t spool = last_chunk_of(path).spool;
  ASSERT_NE(spool, 0);

  {
    const RivalCollector rival(path, spool);
    if (!rival.is_watching()) {
      GTEST_SKIP() << "This user may watch no more files.";
    }
    collect_orphaned_spools();
    ASSERT_NE(memory_of_rival, nullptr);
  }

  EXPECT_EQ(Segment::count(), 0);
  const Trace trace(path);
  EXPECT_EQ(trace.index().calls, kHurriedCalls);
  EXPECT_THAT(trace.index().flaws, testing::IsEmpty());
}

}  // namespace
}  // namespace p11emu::test
