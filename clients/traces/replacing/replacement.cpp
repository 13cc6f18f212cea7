#include "clients/traces/replacing/replacement.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <set>

#include "clients/measure/steps/step.h"
#include "clients/traces/replacing/other_key.h"
#include "common/cryptoki/parameter_sets.h"
#include "common/text/phrases.h"
#include "common/text/text.h"
#include "emulator/trace/descriptions.h"

namespace p11emu::clients {
namespace {

using enum Purpose;

// By Purpose.
constexpr std::array kPurposeWords = {"signing", "key exchange", "encrypting or wrapping"};

const char* words_for(Purpose purpose) {
  return kPurposeWords.at(static_cast<std::size_t>(purpose));
}

bool works_with_pair(const Call& call) {
  return call.kind != CallKind::kManagement &&
         call.operation.algorithm.family() == Family::kPublicKey;
}

// From its description or, in a trace that has none, from its algorithm.
rules::ObjectFacts key_of_call(const TracedCall& traced) {
  const bool generates = traced.call.function == Function::C_GenerateKeyPair;
  const rules::ObjectFacts& described =
      generates && !traced.templates.empty() ? traced.templates.front().facts : traced.key.facts;
  if (described.key_type) {
    return described;
  }
  const Operation& operation = traced.call.operation;
  if (const ParameterSet* set = operation.algorithm.parameter_set()) {
    return {.key_type = set->key_type, .parameter_set = set->number};
  }
  return {.key_type = operation.algorithm == "ec-montgomery-keygen"
                          ? CKK_EC_MONTGOMERY
                          : key_type_for(operation.algorithm),
          .bits = operation.key_bits};
}

// Empty for one that generates.
std::optional<Purpose> purpose_of_call(const Call& call) {
  const Operation& operation = call.operation;
  if (rules::generates_keys(call.function)) {
    return std::nullopt;
  }
  if (operation.role == Role::kSign || operation.role == Role::kVerify) {
    return kSigning;
  }
  return key_type_for(operation.algorithm) == CKK_RSA ? kTransport : kExchange;
}

// How often a trace uses each kind of key for each purpose.
class KeyUses {
 public:
  struct Use {
    rules::ObjectFacts key;
    Purpose purpose;
    std::uint64_t operations = 0;
  };

  explicit KeyUses(const Trace& trace) {
    trace.for_each_call([&](const TracedThread& /*thread*/, const TracedCall& traced) {
      if (!works_with_pair(traced.call)) {
        return;
      }
      rules::ObjectFacts key = key_of_call(traced);
      key.object_class = key.bound = std::nullopt;
      const std::optional<Purpose> purpose = purpose_of_call(traced.call);
      if (!purpose) {
        if (std::ranges::count(generated_, key) == 0) {
          generated_.push_back(key);
        }
        return;
      }
      const auto known = std::ranges::find_if(
          uses_, [&](const Use& use) { return use.key == key && use.purpose == purpose; });
      Use& use = known != uses_.end() ? *known : uses_.emplace_back(Use{key, *purpose});
      use.operations += traced.completes_operation() ? 1 : 0;
    });
  }

  [[nodiscard]] const std::vector<Use>& all() const { return uses_; }
  [[nodiscard]] const std::vector<rules::ObjectFacts>& generated() const { return generated_; }

  [[nodiscard]] bool has(const rules::ObjectFacts& key, Purpose purpose) const {
    return std::ranges::any_of(uses_, [&](const Use& use) {
      return use.purpose == purpose && use.key.key_type == key.key_type && use.key.bits == key.bits;
    });
  }

  // What a key is for, where no operation shows it: when it is made, read or destroyed.
  [[nodiscard]] Purpose likely_purpose(const TracedObject& key) const {
    const CK_KEY_TYPE type = key.facts.key_type.value_or(0);
    if (type != CKK_EC && type != CKK_RSA) {
      return type == CKK_DH || type == CKK_EC_MONTGOMERY || type == CKK_ML_KEM ? kExchange
                                                                               : kSigning;
    }
    const Purpose other = type == CKK_EC ? kExchange : kTransport;
    if (has(key.facts, kSigning) != has(key.facts, other)) {
      return has(key.facts, other) ? other : kSigning;
    }
    const auto allows = [&](std::initializer_list<CK_ATTRIBUTE_TYPE> flags) {
      return std::ranges::any_of(flags, [&](auto flag) { return key.flag(flag).value_or(false); });
    };
    const bool signs = allows({CKA_SIGN, CKA_VERIFY});
    if (signs != (type == CKK_EC ? allows({CKA_DERIVE})
                                 : allows({CKA_ENCRYPT, CKA_DECRYPT, CKA_WRAP, CKA_UNWRAP}))) {
      return signs ? kSigning : other;
    }
    // A key for one exchange is not stored.
    return other == kExchange && has(key.facts, other) && key.flag(CKA_TOKEN) != true ? other
                                                                                      : kSigning;
  }

 private:
  std::vector<Use> uses_;
  std::vector<rules::ObjectFacts> generated_;
};

class KeyReplacer {
 public:
  KeyReplacer(std::span<const Replacement> replacements, KeyUses uses)
      : replacements_(replacements.begin(), replacements.end()), uses_(std::move(uses)) {}

  // Null if the key stays.
  [[nodiscard]] const Replacement* chosen_for(const rules::ObjectFacts& key,
                                              Purpose purpose) const {
    const auto found = std::ranges::find_if(replacements_, [&](const Replacement& each) {
      return each.serves(purpose) && each.from.covers(key);
    });
    return found == replacements_.end() ? nullptr : &*found;
  }

  void operator()(TracedCall& traced) const {
    const Call& call = traced.call;
    if (call.function == Function::C_GenerateKeyPair && works_with_pair(call)) {
      change_generation(traced);
      return;
    }
    const std::optional<Purpose> purpose =
        works_with_pair(call) ? purpose_of_call(call) : std::nullopt;
    if (const Replacement* chosen = purpose ? chosen_for(key_of_call(traced), *purpose) : nullptr) {
      const rules::ObjectFacts& key = chosen->to.keys.front();
      change_operation(traced, key);
      if (traced.key.facts.key_type) {
        change_facts(traced.key.facts, key);
      }
    } else if (!purpose) {
      change_object(traced.key);
    }
    if (traced.second_key) {
      change_object(*traced.second_key);
    }
    for (TracedTemplate& given : traced.templates) {
      if (const Replacement* chosen = chosen_for(object_made_by(given))) {
        change_template(given, chosen->to.keys.front());
      }
    }
    if (traced.inventory) {
      std::ranges::for_each(traced.inventory->objects,
                            [&](TracedObject& each) { change_object(each); });
    }
  }

 private:
  [[nodiscard]] const Replacement* chosen_for(const TracedObject& key) const {
    return key.facts.key_type ? chosen_for(key.facts, uses_.likely_purpose(key)) : nullptr;
  }

  void change_object(TracedObject& object) const {
    if (const Replacement* chosen = chosen_for(object)) {
      change_facts(object.facts, chosen->to.keys.front());
    }
  }

  void change_generation(TracedCall& traced) const {
    // The private half says more about what the pair is for.
    TracedObject made =
        traced.templates.empty() ? TracedObject() : object_made_by(traced.templates.back());
    made.facts = key_of_call(traced);
    if (const Replacement* chosen = chosen_for(made)) {
      change_operation(traced, chosen->to.keys.front());
      for (TracedTemplate& given : traced.templates) {
        change_template(given, chosen->to.keys.front());
      }
    }
  }

  std::vector<Replacement> replacements_;
  KeyUses uses_;
};

// The first replacement that fits some work takes it.
void check_changes_something(const Replacement& replacement, std::span<const Replacement> earlier,
                             const KeyUses& uses) {
  std::set<std::string> found;
  const Replacement* rival = nullptr;
  bool is_used = false;
  for (const KeyUses::Use& use : uses.all()) {
    const auto fits = [&](const Replacement& each) {
      return each.from.covers(use.key) && each.serves(use.purpose);
    };
    if (fits(replacement)) {
      const auto first = std::ranges::find_if(earlier, fits);
      if (first == earlier.end()) {
        return;
      }
      rival = &*first;
    }
    is_used = is_used || replacement.from.covers(use.key);
    found.insert(fmt::format("{} for {}", kind_of_object(use.key), words_for(use.purpose)));
  }
  if (rival != nullptr) {
    throw UsageError(fmt::format("--replace: {} would change nothing, since {} comes first",
                                 replacement.text(), rival->text()));
  }
  if (is_used || std::ranges::none_of(uses.generated(), [&](const auto& key) {
        return replacement.from.covers(key);
      })) {
    throw UsageError(fmt::format("--replace: {} would change nothing, since the trace uses {}{}",
                                 replacement.text(), found.empty() ? "no key pair" : "only ",
                                 fmt::join(found, ", ")));
  }
}

std::vector<std::string> notes_on_replacing(std::span<const Replacement> replacements,
                                            const KeyReplacer& replacer, const KeyUses& uses) {
  std::vector<std::string> notes;
  for (const auto& [key, purpose, operations] : uses.all()) {
    const std::string work = fmt::format("{} of {} with {}", counted(operations, "operation"),
                                         words_for(purpose), kind_of_object(key));
    if (const Replacement* chosen = replacer.chosen_for(key, purpose)) {
      const rules::ObjectFacts& to = chosen->to.keys.front();
      const char* caveat = !to.parameter_set || key.parameter_set ? ""
                           : purpose == kSigning
                               ? " Each gets the recorded input, although a program that now signs "
                                 "a hash would pass the whole message."
                               : " Each makes its pair and decapsulates, as a TLS client does. A "
                                 "server only encapsulates, which costs less.";
      notes.push_back(fmt::format("{} takes over {}.{}", chosen->to.name, work, caveat));
    } else if (std::ranges::any_of(replacements, [&, used = key](const Replacement& each) {
                 return each.from.covers(used);
               })) {
      notes.push_back(
          fmt::format("Left as recorded, since no --replace names a key for it: {}.", work));
    }
  }
  notes.emplace_back(
      "The program's own work between calls is as recorded, whatever the new keys would add to "
      "it.");
  return notes;
}

}  // namespace

Replacement Replacement::parse(std::string_view text) {
  const std::vector<std::string> names = split(text, "=");
  if (names.size() != 2) {
    throw UsageError("expected OLD=NEW, such as P-256=ML-DSA-65, found " + in_quotes(text));
  }
  Replacement replacement{KeyChoice::parse(names[0]), KeyChoice::parse(names[1])};
  const auto& [from, to] = replacement;
  if (to.is_family()) {
    throw UsageError(
        fmt::format("{} is a family: name one kind of key, such as P-384 or ML-DSA-65", to.name));
  }
  // A recorded encapsulation has no counterpart among the calls of an agreement.
  const bool leaves_kem =
      from.keys.front().key_type == CKK_ML_KEM && to.keys.front().key_type != CKK_ML_KEM;
  if (leaves_kem ||
      std::ranges::none_of(from.purposes, [&](Purpose each) { return replacement.serves(each); })) {
    throw UsageError(fmt::format("{} cannot do the work of {}", to.name, from.name));
  }
  return replacement;
}

Option replace_option(std::vector<Replacement>& replacements) {
  return {"--replace",
          "OLD=NEW",
          "Replace one kind of key in the trace with another, such as P-256=ML-DSA-65 or "
          "ECDH=ML-KEM-768",
          [&replacements](const std::string& list) {
            for (const std::string& each : split(list, ",")) {
              replacements.push_back(Replacement::parse(each));
            }
          },
          /*required=*/false,
          /*repeats=*/true};
}

void replace_keys(Recording& recording, std::span<const Replacement> replacements) {
  if (replacements.empty()) {
    return;
  }
  const KeyUses uses(*recording.trace);
  for (std::size_t index = 0; index < replacements.size(); ++index) {
    check_changes_something(replacements[index], replacements.first(index), uses);
  }
  const KeyReplacer replacer(replacements, uses);
  std::ranges::move(notes_on_replacing(replacements, replacer, uses),
                    std::back_inserter(recording.notes));
  recording.trace->change_calls(replacer);
}

}  // namespace p11emu::clients
