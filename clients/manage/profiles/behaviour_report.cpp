#include "clients/manage/profiles/behaviour_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/cryptoki/attributes.h"
#include "common/cryptoki/mechanisms.h"
#include "common/cryptoki/names.h"
#include "emulator/rules/rulebook.h"

namespace p11emu::clients {
namespace {

using Words = std::vector<std::string>;

Cell listed(const Words& words) {
  return words.empty() ? Cell() : fmt::to_string(fmt::join(words, ", "));
}

std::string name_of(rules::Known known) {
  return std::string(rules::kKnownNames[static_cast<std::size_t>(known)]);
}

Cell sizes_in(const std::optional<rules::Check>& bits) {
  if (!bits) {
    return {};
  }
  const std::vector<std::uint64_t>& numbers = bits->numbers;
  if (bits->kind == rules::Check::Kind::kOneOf) {
    return fmt::to_string(fmt::join(numbers, ", "));
  }
  std::vector<std::uint64_t> sizes = rules::edges_of(*bits);
  std::erase_if(sizes, [&](std::uint64_t size) { return !rules::passes(*bits, size); });
  if (sizes.empty()) {
    return "none";
  }
  const auto [least, most] = std::ranges::minmax(sizes);
  const bool is_range = bits->kind == rules::Check::Kind::kRange;
  return fmt::format("{}{} {}{}", is_range ? "" : "some of ", least,
                     most > UINT32_MAX ? "or more" : fmt::format("to {}", most),
                     is_range && numbers[2] > 1 ? fmt::format(" in steps of {}", numbers[2]) : "");
}

Cell curves_in(const std::optional<rules::Check>& curves) {
  Words names;
  for (const NamedCurve& curve : named_curves()) {
    if (curves && rules::passes(*curves, rules::curve_number(&curve))) {
      names.emplace_back(curve.name);
    }
  }
  return listed(names);
}

// One entry of a list may give uses to several mechanisms, of which each has only some.
CK_FLAGS possible_uses(CK_MECHANISM_TYPE standard) {
  constexpr CK_FLAGS kSigning = CKF_SIGN | CKF_VERIFY | CKF_SIGN_RECOVER | CKF_VERIFY_RECOVER |
                                CKF_MESSAGE_SIGN | CKF_MESSAGE_VERIFY;
  constexpr CK_FLAGS kKeyUses = kPublicKeyUses | kPrivateKeyUses;
  if (!algorithms_of(standard).with_public_key) {
    return key_type_generated_by(standard) ? CKF_GENERATE | CKF_GENERATE_KEY_PAIR : rules::kAllUses;
  }
  if (standard == CKM_RSA_PKCS || standard == CKM_RSA_X_509) {
    return kKeyUses;
  }
  return standard == CKM_RSA_PKCS_OAEP ? kKeyUses & ~kSigning : kSigning;
}

Cell uses_in(CK_FLAGS uses, CK_MECHANISM_TYPE standard) {
  Words names;
  for (const rules::UseName& use : rules::kUseNames) {
    if ((uses & possible_uses(standard) & use.flag) != 0) {
      names.emplace_back(use.name);
    }
  }
  return uses == rules::kAllUses ? "as usual" : uses == 0 ? "none" : listed(names);
}

std::string effect_of(const rules::Rule& rule) {
  if (rule.code) {
    return rule.code == CKR_OK ? "ignores" : "refuses";
  }
  return rule.is_unknown            ? "is unknown"
         : !rule.recodings.empty()  ? "gives other codes"
         : !rule.tolerances.empty() ? "lets a mistake pass"
         : !rule.reported.empty()   ? "gives other values"
         : rule.iv                  ? "makes the IV"
         : rule.makes_eddsa_pure    ? "drops the parameter"
         : rule.changes_template()  ? "changes"
         : rule.makes_public_key    ? "makes more"
                                    : "destroys more";
}

class BehaviourTables {
 public:
  explicit BehaviourTables(bool has_several)
      : profile_column_{"profile", has_several ? "profile" : ""} {}

  void add(const Profile& profile) {
    name_ = profile.name;
    add_known(profile);
    add_identity(profile.behaviour);
    add_mechanisms(profile);
    const rules::Rulebook rulebook(profile);
    for (const rules::Rule& rule : profile.behaviour.rules) {
      if (std::ranges::count(rulebook.rules(), &rule) == 0) {
        add_rule(profile.behaviour, rule, "off without check_pins");
      }
    }
    for (const rules::Rule* rule : rulebook.rules()) {
      add_rule(profile.behaviour, *rule, effect_of(*rule));
    }
  }

  void move_to(Report& report) {
    for (Table* table : {&known_, &identity_, &mechanisms_, &rules_}) {
      if (!table->rows.empty()) {
        report.tables.push_back(std::move(*table));
      }
    }
  }

 private:
  void add_row(Table& table, std::vector<Fact> row) const {
    row.insert(row.begin(), {profile_column_, name_});
    table.add_row(row);
  }

  void add_known(const Profile& profile) {
    const rules::Behaviour& behaviour = profile.behaviour;
    const auto add_part = [&](const std::string& part, const Cell& known,
                              const std::string& source) {
      add_row(known_, {{{"part", "part"}, part},
                       {{"known", "known"}, known},
                       {{"source", ""}, unless_empty(source)}});
    };
    const auto add_if = [&](bool is_given, const char* part, const rules::Provenance& provenance) {
      if (is_given) {
        add_part(part, name_of(provenance.known), provenance.source);
      }
    };
    if (profile.timing.known) {
      add_part("times", name_of(*profile.timing.known), profile.source);
    }
    if (!profile.timing.assumed.empty()) {
      add_part("times of " + cell_text(listed(profile.timing.assumed)), "assumed", "");
    }
    add_if(behaviour.identity != rules::Identity(), "identity", behaviour.identity.provenance);
    add_if(!behaviour.mechanisms.entries.empty(), "mechanisms", behaviour.mechanisms.provenance);
    add_if(behaviour.login != rules::LoginProfile(), "logins", behaviour.login.provenance);
    if (behaviour.binding) {
      add_if(true, "binding", behaviour.binding->provenance);
    }
  }

  void add_identity(const rules::Behaviour& behaviour) {
    const rules::Identity& identity = behaviour.identity;
    const auto add_value = [&](const char* key, const std::optional<std::string>& value) {
      if (value) {
        add_row(identity_, {{{"key", "key"}, key}, {{"value", "value"}, *value}});
      }
    };
    const auto add_version = [&](const char* key, const std::optional<rules::Version>& version) {
      if (version) {
        add_value(key, fmt::format("{}.{}", version->first, version->second));
      }
    };
    add_version("cryptoki", identity.cryptoki);
    add_value("library", identity.library);
    add_value("slot", identity.slot);
    add_value("manufacturer", identity.manufacturer);
    add_value("model", identity.model);
    add_version("firmware_version", identity.firmware_version);
    if (!behaviour.login.is_needed) {
      add_value("login", "Not needed: set P11EMU_PIN to the token's user PIN");
    } else if (behaviour.login.so_makes_keys) {
      add_value("login", "The security officer makes keys: set P11EMU_PIN to the token's user PIN");
    }
    if (behaviour.binding) {
      Words values;
      for (const auto& [value, algorithm] : behaviour.binding->values) {
        values.push_back(fmt::to_string(value));
      }
      add_value("binding", fmt::format("{} chooses a key's algorithm: {}",
                                       behaviour.name_of("CKA", behaviour.binding->attribute),
                                       fmt::join(values, ", ")));
    }
  }

  void add_mechanisms(const Profile& profile) {
    const rules::MechanismList& list = profile.behaviour.mechanisms;
    for (const auto& [mechanism, entry] : list.entries) {
      const rules::Offer offer = rules::offer_of(profile, mechanism);
      if (offer.uses != 0 || !list.is_complete) {
        add_row(mechanisms_,
                {{{"name", "name"}, profile.behaviour.name_of("CKM", mechanism)},
                 {{"uses", "uses"}, uses_in(offer.uses, offer.stands_for.value_or(mechanism))},
                 {{"multipart", "multi-part"}, offer.multipart ? Cell() : "no"},
                 {{"bits", "bits"}, sizes_in(entry.bits)},
                 {{"curves", "curves"}, curves_in(entry.curves)}});
      }
    }
    if (!list.is_complete && !list.entries.empty()) {
      add_row(mechanisms_, {{{"name", "name"}, "any other"}, {{"uses", "uses"}, "as usual"}});
    }
  }

  void add_rule(const rules::Behaviour& behaviour, const rules::Rule& rule,
                const std::string& effect) {
    const bool refuses = rule.code.value_or(CKR_OK) != CKR_OK;
    add_row(rules_, {{{"name", "name"}, rule.name},
                     {{"effect", "effect"}, effect},
                     {{"code", "code"}, refuses ? behaviour.name_of("CKR", *rule.code) : Cell()},
                     {{"known", "known"}, name_of(rule.provenance.known)},
                     {{"code_known", "its code"}, refuses ? name_of(rule.code_known) : Cell()},
                     {{"why", "why"}, unless_empty(rule.why)},
                     {{"instead", ""}, unless_empty(rule.instead)},
                     {{"source", ""}, unless_empty(rule.provenance.source)}});
  }

  Name profile_column_;
  std::string name_;
  Table known_{{"known", "How well each part is known"}};
  Table identity_{{"identity", "Identity"}};
  Table mechanisms_{{"mechanisms", "Mechanisms, as far as the token below has them"}};
  Table rules_{{"rules", "Rules (--format json adds what to do instead, and the sources)"}};
};

}  // namespace

void add_behaviour(Report& report, std::span<const Profile> profiles) {
  BehaviourTables tables(profiles.size() > 1);
  for (const Profile& profile : profiles) {
    tables.add(profile);
  }
  tables.move_to(report);
}

}  // namespace p11emu::clients
