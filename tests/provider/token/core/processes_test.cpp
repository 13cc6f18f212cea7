#include <sys/mman.h>

#include <array>
#include <atomic>
#include <latch>
#include <list>
#include <random>
#include <thread>

#include "tests/provider/token/core/token_test.h"

namespace p11emu::test {
namespace {

using namespace std::chrono_literals;
using Processes = TokenTest;

TEST_F(Processes, SeeEachOthersChangesAtOnce) {
  const CK_OBJECT_HANDLE doomed = client().create(aes_key({{CKA_TOKEN, true}, {CKA_ID, "doomed"}}));
  const CK_OBJECT_HANDLE barred = client().create(aes_key({{CKA_TOKEN, true}, {CKA_ID, "barred"}}));
  const CK_OBJECT_HANDLE kept = client().create(aes_key({{CKA_TOKEN, true}}));
  for (const CK_OBJECT_HANDLE key : {doomed, barred, kept}) {
    ASSERT_OK(try_encrypt(key));
  }
  ASSERT_TRUE(Child([&] {
                restart();
                check(try_set(only({{CKA_ID, "barred"}}), {{CKA_ENCRYPT, false}}));
                check(p11()->C_DestroyObject(session(), only({{CKA_ID, "doomed"}})));
                client().create(aes_key({{CKA_TOKEN, true}, {CKA_ID, "new"}}));
              }).succeeds());
  EXPECT_RV(try_encrypt(doomed), CKR_KEY_HANDLE_INVALID);
  EXPECT_RV(try_encrypt(barred), CKR_KEY_FUNCTION_NOT_PERMITTED);
  EXPECT_OK(try_encrypt(kept));
  EXPECT_OK(try_encrypt(only({{CKA_ID, "new"}})));
}

TEST_F(Processes, EightCreateAtOnceWithNoneLost) {
  constexpr std::size_t each = 60;
  std::list<Child> children;
  for (std::uint8_t child = 0; child < 8; ++child) {
    children.emplace_back([&] {
      for (std::size_t made = 0; made < each; ++made) {
        // Opening and closing the database must not disturb the others either.
        if (made % 20 == 0) {
          restart();
        }
        check(try_encrypt(client().create(aes_key({{CKA_TOKEN, true}, {CKA_ID, Bytes{child}}}))));
        insist(client().find({{CKA_ID, Bytes{child}}}).size() == made + 1, "each key is found");
      }
    });
  }
  stop();
  for (Child& child : children) {
    EXPECT_TRUE(child.succeeds());
  }
  restart();
  EXPECT_EQ(client().find(aes_key()).size(), children.size() * each);
}

TEST_F(Processes, ChangesToOneObjectDoNotUndoEachOther) {
  const CK_OBJECT_HANDLE key = client().create(aes_key({{CKA_TOKEN, true}}));
  std::list<Child> children;
  for (const CK_ATTRIBUTE_TYPE type : {CKA_ID, CKA_LABEL}) {
    children.emplace_back([&] {
      restart();
      const CK_OBJECT_HANDLE same = only({});
      for (std::uint8_t value = 0; value <= 200; ++value) {
        check(try_set(same, {{type, Bytes{value}}}));
        insist(client().attribute(same, type) == Bytes{value}, "the change stays");
      }
    });
  }
  for (Child& child : children) {
    EXPECT_TRUE(child.succeeds());
  }
  EXPECT_EQ(only({{CKA_ID, Bytes{200}}, {CKA_LABEL, Bytes{200}}}), key);
}

// A count that forked processes share.
std::shared_ptr<std::atomic<int>> shared_count() {
  void* memory =
      mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  insist(memory != MAP_FAILED, "there is memory");
  return {new (memory) std::atomic<int>(0), [](void* mapped) { munmap(mapped, sizeof(int)); }};
}

TEST_F(Processes, AKilledOneLosesNothingAcknowledgedAndLeavesNothingHalfMade) {
  std::mt19937 random(1);
  for (std::uint8_t round = 0; round < 20; ++round) {
    const Attributes marked{{CKA_TOKEN, true}, {CKA_ID, Bytes{round}}};
    const auto acknowledged = shared_count();
    // In odd rounds the next process to open the token has to recover it.
    if (round % 2 == 1) {
      stop();
    }
    Child child([&] {
      restart();
      for (;; ++*acknowledged) {
        std::ignore = ec_pair(marked, marked);
      }
    });
    for (int waited = 0; *acknowledged == 0 && waited < 60'000; ++waited) {
      std::this_thread::sleep_for(1ms);
    }
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 20'000));
    ASSERT_TRUE(child.kill());

    restart();
    const auto count = [&](CK_OBJECT_CLASS which) {
      return static_cast<int>(client().find(marked + Attributes{{CKA_CLASS, which}}).size());
    };
    EXPECT_EQ(count(CKO_PUBLIC_KEY), count(CKO_PRIVATE_KEY));
    EXPECT_GE(count(CKO_PRIVATE_KEY), *acknowledged);
    EXPECT_LE(count(CKO_PRIVATE_KEY), *acknowledged + 1);
  }
}

TEST_F(Processes, AChildOfABusyOneInitialisesAgain) {
  constexpr int thread_count = 3;
  // The threads allocate only inside the module: a sanitiser's allocator is not safe across fork.
  const Attributes key = aes_key({{CKA_TOKEN, true}});
  auto raw = as_template(key);
  std::atomic<int> failures = 0;
  std::latch busy(thread_count);
  std::array<std::jthread, thread_count> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&, own = client().open_session()](const std::stop_token& token) {
      const auto create = [&] {
        CK_OBJECT_HANDLE made = 0;
        failures += p11()->C_CreateObject(own, raw.data(), raw.size(), &made) == CKR_OK ? 0 : 1;
      };
      create();
      busy.count_down();
      while (!token.stop_requested()) {
        create();
      }
    });
  }
  busy.wait();
  constexpr std::size_t forks = 8;
  for (std::size_t fork = 0; fork < forks; ++fork) {
    EXPECT_TRUE(Child([&] {
                  insist(try_get(1) == CKR_CRYPTOKI_NOT_INITIALIZED, "the child starts afresh");
                  const Client own;
                  own.create(data_object("from a child", {{CKA_TOKEN, true}}));
                }).succeeds());
  }
  threads = {};
  EXPECT_EQ(failures, 0);
  // The children's C_Finalize has not touched this login.
  EXPECT_EQ(state(session()), CKS_RW_USER_FUNCTIONS);
  EXPECT_EQ(client().find({{CKA_LABEL, "from a child"}}).size(), forks);
}

}  // namespace
}  // namespace p11emu::test
