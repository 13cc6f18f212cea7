// Knows what was being measured when a module took its process along, so that the next run can
// leave that out.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "clients/process/shared_with_workers.h"

namespace p11emu::clients {

// Copies watch the same thing, also from a worker.
class Lookout {
 public:
  // For as long as it lives, this is what is being measured.
  class Watch {
   public:
    Watch(const Lookout& lookout, std::string_view subject)
        : lookout_(lookout), outer_(lookout.subject()) {
      lookout.set(subject);
    }
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch() { lookout_.set(outer_); }

   private:
    const Lookout& lookout_;
    std::string outer_;
  };

  // Empty between two measurements.
  [[nodiscard]] std::string subject() const { return subject_->data(); }
  [[nodiscard]] bool is_fatal(std::string_view subject) const { return fatal_.contains(subject); }

  // After a crash or a hang. Returns whether there is something new to leave out.
  bool blame_subject() {
    const std::string culprit = subject();
    set("");
    return !culprit.empty() && fatal_.insert(culprit).second;
  }

 private:
  using Text = std::array<char, 256>;

  void set(std::string_view subject) const {
    subject_->at(subject.copy(subject_->data(), subject_->size() - 1)) = '\0';
  }

  std::shared_ptr<Text> subject_ = shared_with_workers<Text>();
  std::set<std::string, std::less<>> fatal_;
};

}  // namespace p11emu::clients
