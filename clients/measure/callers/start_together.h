#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <vector>

namespace p11emu::clients {

// Makes `count` threads, calls `at_start`, and then lets each run `work` with its index. Getting a
// result waits for that thread, and throws what it threw.
template <class Work>
auto start_together(std::size_t count, const std::function<void()>& at_start, const Work& work) {
  std::vector<std::future<decltype(work(count))>> threads;
  // After the threads, so that if one cannot be started, the broken promise ends the others.
  std::promise<void> start;
  const std::shared_future<void> started = start.get_future();
  for (std::size_t index = 0; index < count; ++index) {
    threads.push_back(std::async(std::launch::async, [work, index, started] {
      started.get();
      return work(index);
    }));
  }
  at_start();
  start.set_value();
  return threads;
}

}  // namespace p11emu::clients
