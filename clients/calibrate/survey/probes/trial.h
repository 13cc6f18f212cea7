// An operation with its key and its parameter, from which the probes of most subjects start.
#pragma once

#include <array>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "clients/calibrate/survey/probes/stock.h"

namespace p11emu::clients::survey {

// An operation and the one that undoes or checks it, such as signing and verifying.
struct Direction {
  Function forward;
  std::optional<Function> reverse;
};

inline constexpr auto kDirections = std::to_array<Direction>({
    {Function::C_DigestInit, std::nullopt},
    {Function::C_EncryptInit, Function::C_DecryptInit},
    {Function::C_SignInit, Function::C_VerifyInit},
    {Function::C_SignRecoverInit, Function::C_VerifyRecoverInit},
    {Function::C_WrapKey, Function::C_UnwrapKey},
    {Function::C_DeriveKey, std::nullopt},
});

// An operation that has worked.
struct Trial {
  CK_MECHANISM_TYPE mechanism;
  Direction direction;
  Key key;
  Parameter parameter{};
  std::uint32_t bytes = 32;
  // Whether the reverse has worked too.
  bool reverses = false;
  // For wrapping, what is wrapped. For that and deriving, the template of the new key.
  Operand wrapped{};
  Attributes made{};

  // Each operation in one call.
  [[nodiscard]] Probe probe() const;
  // The first call of one of its directions.
  [[nodiscard]] Move start(Function function) const;
};

struct Fieldwork {
  Inquiry& inquiry;
  const Listing& original;
  const Listing& built_in;
  Material& material;
  Stock& stock;
  std::vector<Trial> trials{};
  // Wrong keys that have crashed the module: the mechanism's type of key, whether it hashes, and
  // the type that it was given.
  std::set<std::tuple<std::optional<CK_KEY_TYPE>, bool, CK_KEY_TYPE>> fatal_misuses{};
};

// The standard lists each operation as its start, its one call, its update and its end.
Function after(Function start, std::size_t places);

bool offers(const Listing& listing, CK_MECHANISM_TYPE mechanism, std::optional<Function> function);
// Those whose parameter the survey can make, with RSA's last.
std::vector<CK_MECHANISM_TYPE> callable_mechanisms(const Listing& built_in);

// Empty if its keys cannot be had. Where `takes_any_key`, one of another type will do.
std::optional<Trial> first_trial(Fieldwork& work, CK_MECHANISM_TYPE mechanism, Direction direction,
                                 bool takes_any_key);
// Templates for a derived or unwrapped key, the likeliest first.
std::vector<Attributes> new_key_templates(const Trial& trial);
// An extractable key. It has no source if none can be made.
Operand key_to_wrap(Fieldwork& work, const KeyShape& shape);

// Asks the changed trial, and the start of its reverse by itself if the probe did not get that far.
bool vary(Fieldwork& work, const Trial& changed, const Suspects& suspects);

}  // namespace p11emu::clients::survey
