#include "clients/calibrate/survey/asking/probe_run.h"

#include <algorithm>
#include <array>
#include <memory>
#include <random>
#include <utility>

#include "clients/calibrate/survey/asking/bare_calls.h"
#include "clients/calibrate/survey/asking/officer.h"
#include "clients/module/keys/existing_keys.h"
#include "common/cryptoki/attributes.h"
#include "common/cryptoki/lists.h"

namespace p11emu::clients::survey {
namespace {

constexpr std::size_t kLargestOutput = 1 << 20;
constexpr std::size_t kLargestAttribute = 8192;

void spoil(Bytes& bytes, Damage damage) {
  if (damage == Damage::kFlipped && !bytes.empty()) {
    bytes.back() ^= 1;
  } else if (damage == Damage::kCut && !bytes.empty()) {
    bytes.pop_back();
  }
}

// As a number it is below any modulus of its length.
Bytes input_of(std::size_t size) { return Bytes(size + 1, 1); }

// Whether the new object holds the bytes of the move's key, or some of them.
bool copies_key(const Move& move) {
  constexpr auto kRearranging = std::to_array<CK_MECHANISM_TYPE>(
      {CKM_CONCATENATE_BASE_AND_DATA, CKM_CONCATENATE_DATA_AND_BASE, CKM_XOR_BASE_AND_DATA,
       CKM_EXTRACT_KEY_FROM_KEY});
  return move.function == Function::C_CopyObject ||
         (move.function == Function::C_DeriveKey &&
          std::ranges::count(kRearranging, move.mechanism) != 0);
}

// With the id and the length that the device is to see.
std::vector<Attributes> templates_to_send(const Move& move, const Bytes& id) {
  std::vector<Attributes> templates = move.templates;
  for (Attributes& each : templates) {
    if (each.contains(CKA_ID) && each[CKA_ID] == Bytes{kAnyId}) {
      each[CKA_ID] = id;
    }
    if (move.counts_bits && each.contains(CKA_VALUE_LEN)) {
      each[CKA_VALUE_LEN] = bytes_of<CK_ULONG>(value_number(each[CKA_VALUE_LEN]).value_or(0) * 8);
    }
  }
  return templates;
}

}  // namespace

void ProbeRun::make_fresh() {
  for (const Move& move : probe_.moves) {
    if (move.key.is_fresh && !fresh_.contains(move.key.source)) {
      fresh_[move.key.source] = make_source(probe_.sources.at(move.key.source));
    }
  }
}

MadeObjects ProbeRun::make_source(const Move& move) {
  MadeObjects objects;
  if (make(home_, move, objects) != CKR_OK || objects.are_gone) {
    throw Withheld();
  }
  return objects;
}

CK_RV ProbeRun::perform(const Move& move, Answer& answer) {
  input_bytes_ = move.bytes;
  // The officer's login would undo what such a probe is about.
  if (move.is_officers &&
      (probe_.moves.size() > 1 || probe_.is_read_only || probe_.is_logged_out)) {
    throw Withheld();
  }
  CK_RV code = CKR_OK;
  if (probe_.is_bare) {
    code = call_bare(session_, move.function);
  } else if (makes_or_copies_objects(move.function) || move.function == Function::C_FindObjects) {
    code = make(probe_.keep_as != 0 ? home_ : session_, move, made.emplace_back(), &answer);
  } else if (begins(move.function)) {
    code = begin(move);
  } else if (move.function <= Function::C_GetMechanismInfo) {
    code = inform(move, answer.output);
  } else if (move.function <= Function::C_SetAttributeValue) {
    code = on_object(move);
  } else {
    code = step(move);
  }
  if (!answer.iv_writer && !mechanisms_.empty() && mechanisms_.back().iv() != iv_given_) {
    answer.iv_writer = move.function;
  }
  answer.replies.push_back({code, input_bytes_});
  return code;
}

std::vector<MadeObjects> ProbeRun::leftovers() const {
  std::vector<MadeObjects> all(made.begin(), made.end());
  for (const auto& [source, objects] : fresh_) {
    all.push_back(objects);
  }
  return all;
}

const MadeObjects& ProbeRun::objects_of(const Operand& operand) const {
  return operand.is_fresh ? fresh_.at(operand.source)
                          : *std::ranges::find(bench_.kept, operand.source, &MadeObjects::source);
}

CK_OBJECT_HANDLE ProbeRun::handle_of(const Operand& operand) const {
  return operand.source == 0 ? CK_INVALID_HANDLE : objects_of(operand).handles.at(operand.half);
}

// The user's keys only ever compute: they are not copied, wrapped or read.
CK_OBJECT_HANDLE ProbeRun::own_handle_of(const Operand& operand) const {
  if (objects_of(operand).is_users) {
    throw Withheld();
  }
  return handle_of(operand);
}

// The structure must outlast the call, as some devices write their IV later.
CK_MECHANISM* ProbeRun::mechanism_of(const Move& move) {
  const bool takes_devices_iv = !mechanisms_.empty() && mechanisms_.back().iv() != iv_given_;
  const Bytes devices_iv = takes_devices_iv ? mechanisms_.back().iv() : Bytes();
  BuiltMechanism& built = mechanisms_.emplace_back(move);
  if (devices_iv.size() == built.iv().size()) {
    std::ranges::copy(devices_iv, built.iv().begin());
  }
  iv_given_ = built.iv();
  return built.get();
}

CK_RV ProbeRun::make(const Session& on, const Move& move, MadeObjects& objects, Answer* answer) {
  if (move.function == Function::C_FindObjects) {
    const DeviceKey key =
        find_named_key(home_, bench_.named_keys.at(move.bytes), NamedKey::kSecretOrPair);
    objects = {.handles = {key.public_handle, key.handle}, .is_users = true};
    if (home_.number(key.handle, CKA_CLASS) == CKO_SECRET_KEY) {
      objects.handles = {key.handle};
    }
    read_back(objects, answer);
    return CKR_OK;
  }
  const bool needs_id = std::ranges::any_of(move.templates, [](const Attributes& each) {
    return each.contains(CKA_ID) && each.at(CKA_ID) == Bytes{kAnyId};
  });
  MadeObjects result{
      .handles = std::vector<CK_OBJECT_HANDLE>(move.templates.size(), CK_INVALID_HANDLE),
      .id = needs_id ? unused_id(bench_) : Bytes()};
  std::vector<Attributes> templates = templates_to_send(move, result.id);
  std::vector<Attributes*> pointers;
  std::ranges::transform(templates, std::back_inserter(pointers),
                         [](Attributes& each) { return &each; });
  const CK_OBJECT_HANDLE key = copies_key(move) ? own_handle_of(move.key) : handle_of(move.key);
  const auto call = [&] { return call_to_make(on, move, key, templates, result.handles); };
  const auto outcome = bench_.connection.guard().make(home_, pointers, result.handles, [&] {
    return move.is_officers ? make_as_officer(bench_, result, call) : call();
  });
  if (!outcome.result) {
    throw Withheld();
  }
  if (outcome.result == CKR_OK) {
    result.is_stored = outcome.is_stored;
    result.are_gone = outcome.was_taken_back;
    objects = std::move(result);
    read_back(objects, answer);
  }
  return *outcome.result;
}

CK_RV ProbeRun::call_to_make(const Session& on, const Move& move, CK_OBJECT_HANDLE key,
                             const std::vector<Attributes>& templates,
                             std::span<CK_OBJECT_HANDLE> made_now) {
  auto first = as_template(templates.front());
  auto last = as_template(templates.back());
  CK_OBJECT_HANDLE* handle = made_now.data();
  switch (move.function) {
    case Function::C_CreateObject:
      return on->C_CreateObject(on.handle(), first.data(), first.size(), handle);
    case Function::C_CopyObject:
      return on->C_CopyObject(on.handle(), key, first.data(), first.size(), handle);
    case Function::C_GenerateKey:
      return on->C_GenerateKey(on.handle(), mechanism_of(move), first.data(), first.size(), handle);
    case Function::C_GenerateKeyPair:
      return on->C_GenerateKeyPair(on.handle(), mechanism_of(move), first.data(), first.size(),
                                   last.data(), last.size(), handle, &made_now.back());
    case Function::C_DeriveKey:
      return on->C_DeriveKey(on.handle(), mechanism_of(move), key, first.data(), first.size(),
                             handle);
    default:
      if (output_.empty()) {
        output_ = Bytes(24, 1);
      }
      spoil(output_, move.damage);
      input_bytes_ = static_cast<std::uint32_t>(output_.size());
      return on->C_UnwrapKey(on.handle(), mechanism_of(move), key, output_.data(), output_.size(),
                             first.data(), first.size(), handle);
  }
}

void ProbeRun::read_back(const MadeObjects& objects, Answer* answer) const {
  if (answer == nullptr) {
    return;
  }
  answer->is_stored = objects.is_stored;
  for (const CK_OBJECT_HANDLE object : objects.handles) {
    Attributes& read = answer->read.emplace_back();
    if (objects.are_gone) {
      read[CKA_TOKEN] = {CK_TRUE};
    } else if (object != CK_INVALID_HANDLE) {
      for (const CK_ATTRIBUTE_TYPE type : probe_.read_back) {
        if (Bytes value = home_.read(object, type); !value.empty()) {
          read[type] = std::move(value);
        }
      }
    }
  }
}

CK_RV ProbeRun::begin(const Move& move) {
  using enum Function;
  const CK_SESSION_HANDLE handle = session_.handle();
  if (move.function == C_FindObjectsInit) {
    auto match = as_template(move.templates.front());
    return session_->C_FindObjectsInit(handle, match.data(), match.size());
  }
  earlier_output_ = std::exchange(output_, {});
  const auto with_key = [&](CK_C_EncryptInit init) {
    return init(handle, mechanism_of(move), handle_of(move.key));
  };
  switch (move.function) {
    case C_DigestInit:
      return session_->C_DigestInit(handle, mechanism_of(move));
    case C_EncryptInit:
      return with_key(session_->C_EncryptInit);
    case C_DecryptInit:
      return with_key(session_->C_DecryptInit);
    case C_SignInit:
      return with_key(session_->C_SignInit);
    case C_VerifyInit:
      return with_key(session_->C_VerifyInit);
    case C_SignRecoverInit:
      return with_key(session_->C_SignRecoverInit);
    default:
      return with_key(session_->C_VerifyRecoverInit);
  }
}

// Calls `give(buffer, size)` as programs do, first for the size, and keeps what it gives.
template <class Give>
CK_RV ProbeRun::collect(const Move& move, Give give) {
  if (move.damage == Damage::kNoRoom) {
    // Some modules write past the size that they are given.
    Bytes room(kLargestAttribute);
    CK_ULONG stated = 1;
    return give(room.data(), &stated);
  }
  CK_ULONG size = 0;
  if (const CK_RV code = give(nullptr, &size); code != CKR_OK) {
    return code;
  }
  const bool gives_nothing = size == 0 && (move.function == Function::C_EncryptFinal ||
                                           move.function == Function::C_DecryptFinal);
  // Some modules take an empty buffer for a second question.
  size = std::clamp<CK_ULONG>(size, 1, kLargestOutput);
  const std::size_t before = output_.size();
  output_.resize(before + size);
  const CK_RV code = give(&output_[before], &size);
  output_.resize(code == CKR_OK ? std::min(before + size, output_.size()) : before);
  // Others, such as NSS, end the operation at the question if there is nothing to give.
  return gives_nothing && code == CKR_OPERATION_NOT_INITIALIZED ? CKR_OK : code;
}

CK_RV ProbeRun::step(const Move& move) {
  using enum Function;
  const CK_SESSION_HANDLE handle = session_.handle();
  spoil(earlier_output_, move.damage);
  const bool reverses = move.function == C_Decrypt || move.function == C_DecryptUpdate ||
                        move.function == C_VerifyRecover;
  input_bytes_ = reverses ? static_cast<std::uint32_t>(earlier_output_.size()) : move.bytes;
  Bytes input = input_of(input_bytes_);
  if (reverses) {
    std::ranges::copy(earlier_output_, input.begin());
  }
  const auto converts = [&](CK_C_Encrypt call) {
    return collect(move, [&](CK_BYTE* into, CK_ULONG* size) {
      return call(handle, input.data(), input_bytes_, into, size);
    });
  };
  const auto ends = [&](CK_C_EncryptFinal call) {
    return collect(move, [&](CK_BYTE* into, CK_ULONG* size) { return call(handle, into, size); });
  };
  const auto takes = [&](CK_C_DigestUpdate call) {
    return call(handle, input.data(), input_bytes_);
  };
  const CK_FUNCTION_LIST_3_0& all = session_.module().functions();
  switch (move.function) {
    // clang-format off
    case C_Encrypt:        return converts(all.C_Encrypt);
    case C_EncryptUpdate:  return converts(all.C_EncryptUpdate);
    case C_EncryptFinal:   return ends(all.C_EncryptFinal);
    case C_Decrypt:        return converts(all.C_Decrypt);
    case C_DecryptUpdate:  return converts(all.C_DecryptUpdate);
    case C_DecryptFinal:   return ends(all.C_DecryptFinal);
    case C_Digest:         return converts(all.C_Digest);
    case C_DigestUpdate:   return takes(all.C_DigestUpdate);
    case C_DigestKey:      return all.C_DigestKey(handle, own_handle_of(move.key));
    case C_DigestFinal:    return ends(all.C_DigestFinal);
    case C_Sign:           return converts(all.C_Sign);
    case C_SignUpdate:     return takes(all.C_SignUpdate);
    case C_SignFinal:      return ends(all.C_SignFinal);
    case C_SignRecover:    return converts(all.C_SignRecover);
    case C_VerifyUpdate:   return takes(all.C_VerifyUpdate);
    case C_VerifyRecover:  return converts(all.C_VerifyRecover);
    case C_GenerateRandom: return takes(all.C_GenerateRandom);
    // clang-format on
    case C_Verify:
      return all.C_Verify(handle, input.data(), input_bytes_, earlier_output_.data(),
                          earlier_output_.size());
    case C_VerifyFinal:
      return all.C_VerifyFinal(handle, earlier_output_.data(), earlier_output_.size());
    case C_SeedRandom:
      // Nobody may be able to guess what a production device is seeded with.
      std::ranges::generate(
          input, [source = std::make_shared<std::random_device>()] { return (*source)(); });
      return takes(all.C_SeedRandom);
    default:
      return collect(move, [&](CK_BYTE* into, CK_ULONG* size) {
        return all.C_WrapKey(handle, mechanism_of(move), handle_of(move.key),
                             own_handle_of(move.wrapped), into, size);
      });
  }
}

CK_RV ProbeRun::on_object(const Move& move) {
  const CK_SESSION_HANDLE handle = session_.handle();
  const CK_OBJECT_HANDLE object = own_handle_of(move.key);
  if (move.function == Function::C_GetObjectSize) {
    CK_ULONG size = 0;
    return session_->C_GetObjectSize(handle, object, &size);
  }
  if (move.function == Function::C_DestroyObject) {
    const CK_RV code = session_->C_DestroyObject(handle, object);
    if (code == CKR_OK && move.key.is_fresh) {
      fresh_.at(move.key.source).were_destroyed = true;
    }
    return code;
  }
  Attributes attributes = move.templates.front();
  if (move.function == Function::C_GetAttributeValue) {
    attributes.begin()->second.resize(kLargestAttribute);
    return session_->C_GetAttributeValue(handle, object, as_template(attributes).data(), 1);
  }
  // The guard finds the object again by its label.
  if (attributes.contains(CKA_LABEL)) {
    attributes[CKA_LABEL] = home_.read(object, CKA_LABEL);
  }
  if (attributes.contains(CKA_ID) && !is_free_id(home_, attributes[CKA_ID])) {
    throw Withheld();
  }
  auto changes = as_template(attributes);
  return session_->C_SetAttributeValue(handle, object, changes.data(), changes.size());
}

CK_RV ProbeRun::inform(const Move& move, Bytes& output) const {
  const CK_SLOT_ID slot = bench_.connection.token().slot;
  const auto into = [&](auto info, auto call, auto... arguments) {
    const CK_RV code = call(arguments..., &info);
    output = bytes_of(info);
    return code;
  };
  switch (move.function) {
    case Function::C_GetInfo:
      return into(CK_INFO{}, session_->C_GetInfo);
    case Function::C_GetSlotInfo:
      return into(CK_SLOT_INFO{}, session_->C_GetSlotInfo, slot);
    case Function::C_GetTokenInfo:
      return into(CK_TOKEN_INFO{}, session_->C_GetTokenInfo, slot);
    case Function::C_GetMechanismInfo:
      return into(CK_MECHANISM_INFO{}, session_->C_GetMechanismInfo, slot, move.mechanism);
    default:
      std::vector<CK_MECHANISM_TYPE> list;
      const CK_RV code = read_list(list, [&](CK_MECHANISM_TYPE* data, CK_ULONG& count) {
        return session_->C_GetMechanismList(slot, data, &count);
      });
      for (const CK_MECHANISM_TYPE each : list) {
        std::ranges::copy(bytes_of(each), std::back_inserter(output));
      }
      return code;
  }
}

}  // namespace p11emu::clients::survey
