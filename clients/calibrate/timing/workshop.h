// What the measurements of a calibration share.
#pragma once

#include "clients/calibrate/timing/module_timer.h"
#include "clients/calibrate/timing/rota.h"
#include "clients/measure/size_ladder.h"

namespace p11emu::clients {

// A digest and a cipher, unless --algorithms starts with others.
inline constexpr std::size_t kMainSweeps = 2;
inline constexpr std::uint32_t kUsualRsaBits = 2048;

// A bulk algorithm that the module has shown it can do.
struct Swept {
  Algorithm algorithm;
  // The median at each size.
  std::map<ByteCount, Duration> times;

  [[nodiscard]] Duration smallest() const { return times.begin()->second; }
};

// A step in the rota.
struct Entered {
  Step step;
  Rota::Id id;
  // Whether the key that it uses, or generates, is a token object.
  bool uses_token_key = false;
  // Each run may wear the device or use it up, so there are few.
  bool is_rationed = false;
  // The same with a token key, where `id` is with a session key.
  std::optional<Rota::Id> with_token_key;
};

// Calls in the rota, one for each lap.
struct EnteredCalls {
  std::vector<Function> functions;
  Rota::Id id;
  bool is_for_token_object = false;
};

struct Workshop {
  const Connection& connection;
  Bench& bench;
  // Of the whole calibration.
  const Budget& budget;
  const Lookout& lookout;
  // With no --algorithms, what the module does not list is passed over in silence.
  bool measures_all = false;
  Measurements found;
  std::vector<Swept> swept;
  Rota rota = new_rota();
  std::vector<Entered> entered;
  std::vector<EnteredCalls> entered_calls;
  // The slowest so far, so that none is started that the budget cannot hold.
  Duration small_operation{};
  // What was not measured, and why, as the end of a sentence.
  std::vector<std::pair<std::string, std::string>> missing;

  void note(std::string sentence) { found.samples.notes.push_back(std::move(sentence)); }
  // Runs `measure`, which returns whether its budget was enough. Notes why `subject` is missing, if
  // it is, and whether it overran the whole budget. Returns whether it was measured.
  bool attempt(std::string_view subject, const std::function<bool()>& measure);
  // One note for each reason, once nothing more will be measured.
  void note_missing();
  // Whether it is worth trying.
  [[nodiscard]] bool wants(CK_MECHANISM_TYPE mechanism) const;
  [[nodiscard]] bool lists(CK_MECHANISM_TYPE mechanism) const;
  // Whether the budget can hold so many calls of a kind that has not been timed yet.
  [[nodiscard]] bool allows_new_calls(std::size_t count) const;
  [[nodiscard]] bool has_samples(Algorithm algorithm, std::uint32_t key_bits) const;
  // `like` with each of the times.
  void keep_samples(const Sampler& sampler, Sampler::Id id, Sample like);
  void keep_samples(const std::vector<Duration>& times, Sample like);
  // Init and one call.
  Variant whole_operation(Algorithm algorithm, ByteCount size);
  // One that notes its failures here.
  Rota new_rota();
};

// "ecdsa-sign with P-256".
std::string subject_of(const Step& step);

// Each returns whether its budget was enough, and throws ModuleError.

// A sweep takes one of `parts` shares of the budget; on a very slow device, one of `fewest_parts`.
bool time_sweep(Workshop& shop, Algorithm algorithm, const Budget& budget, std::size_t parts,
                std::size_t fewest_parts);
bool time_random(Workshop& shop, const Budget& budget);
bool time_staircase(Workshop& shop, const Swept& swept, const Budget& budget);
bool time_idle(Workshop& shop, const Budget& budget);
bool time_init_and_update(Workshop& shop, const Swept& swept, const Budget& budget);

// The rest note for themselves what is missing.

void time_loads(Workshop& shop, std::span<const LoadTask> tasks, const RunnerMaker& runners,
                const Budget& budget);
// Several sizes of one sweep, and a large size of the other.
std::vector<LoadTask> bulk_loads(Workshop& shop, const Swept& for_engines, const Swept& for_bus,
                                 const Budget& budget);
// One each for ECDSA, RSA and ML-DSA, of those that have been entered.
std::vector<LoadTask> public_key_loads(Workshop& shop);
// Of what has been entered.
void time_crowds(Workshop& shop, const RunnerMaker& runners, const Budget& budget);

// These give things a first turn in the workshop's rota.
void enter_key_work(Workshop& shop, const Algorithms& algorithms, const Budget& budget);
void enter_bulk(Workshop& shop, const Budget& budget);
void enter_with_other_keys(Workshop& shop, const Budget& budget);
void enter_plain_calls(Workshop& shop);
void enter_object_calls(Workshop& shop);
// Throws ModuleError.
Entered enter_step(Workshop& shop, Rota& rota, const Step& step, std::size_t most_turns);

// These turn a rota's times into findings.
void keep_steps(Workshop& shop, const Rota& rota, std::span<const Entered> entered);
void keep_calls(Workshop& shop, const Rota& rota, std::span<const EnteredCalls> entered);

// These have rotas of their own: one is far slower than the rest, and the others change the state
// that the rest need.
void time_rsa_generation(Workshop& shop, const Budget& budget);
void time_search(Workshop& shop, const Budget& budget);
void time_login(Workshop& shop, const Budget& budget);

// Prices key generation that was not timed otherwise by the keys that were made to measure with.
void keep_generated_keys(Workshop& shop, const Algorithms& algorithms);
// Reads the attributes of the token's keys, and uses none of them.
void list_useful_keys(Workshop& shop, const Algorithms& algorithms, const Budget& budget);

}  // namespace p11emu::clients
