// A module that answers probes from a process of its own, which is replaced if it dies.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "clients/calibrate/survey/asking/probe.h"
#include "clients/module/connection.h"
#include "clients/process/worker.h"

namespace p11emu::clients::survey {

class Respondent {
 public:
  // Keeps the reference. The connection is closed, and stays so in this process.
  static Respondent behind(Connection& connection, const std::vector<KeyUri>& named_keys,
                           Duration patience);
  // The built-in token with no profile, on a throwaway token.
  static Respondent built_in_token(Duration patience);

  // Throws if the module cannot be reached the first time. If it cannot be reached again later,
  // nothing more is asked, so that no PIN is ever tried a second time.
  Answer answer(const Probe& probe);

  // The next probe goes to a new process.
  void start_afresh() { worker_.reset(); }

  [[nodiscard]] bool has_hung() const { return has_hung_; }
  // Why it answers no more, if so.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  Respondent(std::function<Worker::Service()> set_up, Duration patience)
      : set_up_(std::move(set_up)), patience_(patience) {}
  void start();

  std::function<Worker::Service()> set_up_;
  Duration patience_;
  std::optional<Worker> worker_;
  bool has_started_ = false;
  bool has_hung_ = false;
  std::string failure_;
};

}  // namespace p11emu::clients::survey
