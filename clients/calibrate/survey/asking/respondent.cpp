#include "clients/calibrate/survey/asking/respondent.h"

#include <algorithm>
#include <memory>

#include "clients/calibrate/survey/asking/examiner.h"
#include "clients/module/own_settings.h"
#include "clients/process/environment.h"
#include "clients/process/scratch_folder.h"

namespace p11emu::clients::survey {
namespace {

// How many times the usual patience.
constexpr int kForKeyPairs = 20;
constexpr int kForStartingAndClearing = 12;

struct OriginalSide {
  OriginalSide(Connection& given, const std::vector<KeyUri>& named_keys) : connection(given) {
    connection.reopen();
    examiner.emplace(connection, named_keys);
  }
  OriginalSide(const OriginalSide&) = delete;
  OriginalSide& operator=(const OriginalSide&) = delete;
  ~OriginalSide() {
    examiner.reset();
    connection.close();
  }

  Connection& connection;
  std::optional<Examiner> examiner;
};

struct BuiltInSide {
  // With no token in it, the connection makes a throwaway one.
  ScratchFolder empty;
  Environment plain{only_settings({{"P11EMU_TOKEN_DIR", empty.path().string()}})};
  Connection connection{Target()};
  std::optional<Examiner> examiner{std::in_place, connection, std::vector<KeyUri>()};
};

template <class Side>
Worker::Service service_of(std::shared_ptr<Side> side) {
  return [side = std::move(side)](const std::string& question) {
    return packed(side->examiner->answer(unpacked_probe(question)));
  };
}

bool may_generate_pair(const Probe& probe) {
  const auto generates = [](const Move& move) {
    return move.function == Function::C_GenerateKeyPair;
  };
  return std::ranges::any_of(probe.moves, generates);
}

}  // namespace

Respondent Respondent::behind(Connection& connection, const std::vector<KeyUri>& named_keys,
                              Duration patience) {
  return {[&connection, named_keys] {
            return service_of(std::make_shared<OriginalSide>(connection, named_keys));
          },
          patience};
}

Respondent Respondent::built_in_token(Duration patience) {
  return {[] { return service_of(std::make_shared<BuiltInSide>()); }, patience};
}

// The first probe removes what a worker that died has left.
void Respondent::start() {
  if (!worker_.emplace(set_up_).ask(packed(Probe()), patience_ * kForStartingAndClearing)) {
    throw std::runtime_error(worker_->has_hung() ? "the module hung as it started"
                                                 : "the module crashed as it started");
  }
  has_started_ = true;
}

Answer Respondent::answer(const Probe& probe) {
  if (!failure_.empty()) {
    return {};
  }
  try {
    if (!worker_) {
      start();
    }
    // Operands are made again after a crash, or when there was no room to keep them.
    const bool is_slow =
        may_generate_pair(probe) || std::ranges::any_of(probe.sources, [](const auto& each) {
          return each.second.function == Function::C_GenerateKeyPair;
        });
    const int times = is_slow ? kForKeyPairs : probe.moves.empty() ? kForStartingAndClearing : 1;
    const auto text = worker_->ask(packed(probe), patience_ * times);
    has_hung_ = worker_->has_hung();
    Answer answer = text ? unpacked_answer(*text) : Answer{Fate::kLost};
    if (answer.fate == Fate::kLost || answer.needs_new_process ||
        (probe.moves.empty() && !answer.output.empty())) {
      worker_.reset();
    }
    return answer;
  } catch (const std::runtime_error& error) {
    failure_ = error.what();
    worker_.reset();
    if (!has_started_) {
      throw;
    }
    return {};
  }
}

}  // namespace p11emu::clients::survey
