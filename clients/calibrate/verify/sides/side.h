// An original or a twin, in a process of its own.
#pragma once

#include <optional>

#include "clients/calibrate/verify/sides/subject.h"
#include "clients/process/message.h"
#include "clients/process/worker.h"

namespace p11emu::clients::verify {

enum class Delay : std::uint8_t { kOff, kOn };

// Its functions are Subject's. They throw std::runtime_error if the module cannot be opened. Those
// that may return nothing do so if it crashed or outlasted `patience`; the next call then starts a
// new process.
class Side {
 public:
  // Keeps the reference. The connection must be closed whenever the side is asked something.
  static Side original(Connection& connection, const std::vector<KeyUri>& keys);
  // The built-in token under `profile`: a throwaway one, and none of the user's settings.
  static Side twin(const std::string& profile, Delay delay,
                   const std::optional<Circumstances>& of_original = {});

  std::vector<ListedMechanism> mechanisms();
  Nameplate nameplate();
  Circumstances circumstances();
  std::optional<std::string> answer(const Syllabus& syllabus, std::uint32_t number,
                                    Duration patience);
  std::optional<Turn> take_turn(const std::vector<Work>& works, const Deck& deck,
                                std::size_t callers, Duration patience);

  // Ends the process, and with it the keys that it has made.
  void start_afresh();

 private:
  explicit Side(std::function<Worker::Service()> set_up) : set_up_(std::move(set_up)) {}
  std::optional<Message> ask(const Message& request, Duration patience);
  Message insist(const Message& request);

  std::function<Worker::Service()> set_up_;
  std::optional<Worker> worker_;
};

}  // namespace p11emu::clients::verify
