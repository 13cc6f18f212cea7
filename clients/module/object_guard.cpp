#include "clients/module/object_guard.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <random>

#include "clients/module/keys/recipes.h"
#include "clients/module/module_error.h"
#include "clients/process/shared_with_workers.h"
#include "common/cryptoki/names.h"

namespace p11emu::clients {
namespace {

constexpr std::size_t kLongestName = 1024;
// Those that are stored, and those whose call is under way.
constexpr std::size_t kJournalEntries = 256;
// On a PIV card the first byte of an id names a slot, whose key a search may not show.
constexpr std::uint8_t kLastPivSlot = 0x19;

bool says(const Attributes& attributes, CK_ATTRIBUTE_TYPE flag, bool value) {
  const auto found = attributes.find(flag);
  return found != attributes.end() && (found->second != Bytes{CK_FALSE}) == value;
}

bool is_public_key(const Attributes& attributes) {
  return attributes.contains(CKA_CLASS) &&
         attributes.at(CKA_CLASS) == bytes_of<CK_OBJECT_CLASS>(CKO_PUBLIC_KEY);
}

// Empty if the search fails.
std::optional<std::vector<CK_OBJECT_HANDLE>> objects_with(const Session& session,
                                                          const Attributes& match) try {
  auto pointers = as_template(match);
  return session.find(pointers, 8);
} catch (const ModuleError&) {
  return std::nullopt;
}

bool is_on_token(const Session& session, CK_OBJECT_HANDLE object, const Bytes& label) {
  if (const Bytes stored = session.read(object, CKA_TOKEN); !stored.empty()) {
    return stored != Bytes{CK_FALSE};
  }
  const auto found = objects_with(session, {{CKA_TOKEN, {CK_TRUE}}, {CKA_LABEL, label}});
  return !found || !found->empty();
}

// It stores certificates and data whose CKA_TOKEN it reports as false.
bool is_tpm2_pkcs11(const Session& session) {
  CK_INFO info{};
  return session->C_GetInfo(&info) == CKR_OK &&
         read_padded(info.manufacturerID) == "tpm2-software.github.io";
}

// Whether the handle of a new object also stands for an older one, which calls then reach instead.
// tpm2-pkcs11 gives out such handles after objects have been destroyed.
bool is_ambiguous(const Session& session, CK_OBJECT_HANDLE object, const Bytes& label) {
  if (object == CK_INVALID_HANDLE || session.read(object, CKA_LABEL) == label) {
    return false;
  }
  const auto found = objects_with(session, {{CKA_LABEL, label}});
  return found && std::ranges::count(*found, object) != 0;
}

}  // namespace

// Some devices keep only the first byte or two of an id.
bool is_free_id(const Session& session, const Bytes& id) {
  if (id.empty() || id.front() <= kLastPivSlot) {
    return false;
  }
  return std::ranges::all_of(std::array<std::size_t, 3>{1, 2, id.size()}, [&](std::size_t size) {
    const Bytes start(id.data(), id.data() + std::min(size, id.size()));
    const auto found = objects_with(session, {{CKA_ID, start}});
    return found && found->empty();
  });
}

enum class GuardStop : std::uint8_t { kNo, kStoresUnasked, kFull, kCannotDestroy };

struct JournalName {
  std::array<std::uint8_t, kLongestName> data;
  std::size_t size;

  void set(const Bytes& name) {
    size = name.size() <= data.size() ? name.size() : 0;
    std::copy_n(name.begin(), size, data.begin());
  }
  [[nodiscard]] Bytes get() const { return {data.data(), data.data() + size}; }
};

// It is written before the call, and names the objects in a way that outlasts their handles.
struct ObjectGuard::Entry {
  enum class State : std::uint8_t { kFree, kUnderWay, kStored };

  std::atomic<State> state;
  JournalName label;
  // Only where the device did not keep the label.
  JournalName id;
  bool needs_login;
  pid_t process;
  // In that process, no handle is sure to lead to it.
  bool is_out_of_reach;
  CK_OBJECT_HANDLE handle;
};

struct ObjectGuard::Journal {
  std::uint32_t mark;
  std::atomic<std::uint32_t> next_number;
  std::atomic<GuardStop> stop;
  std::atomic<bool> has_session_objects;
  std::atomic<bool> destroys_public_keys;
  std::array<Entry, kJournalEntries> entries;

  [[nodiscard]] std::size_t in_use() const {
    return std::ranges::count_if(
        entries, [](const Entry& each) { return each.state != Entry::State::kFree; });
  }
};

ObjectGuard::ObjectGuard(const Token& token, TokenObjects allowed)
    : allowed_(allowed), journal_(shared_with_workers<Journal>()) {
  journal_->mark = std::random_device()();
  if (!may_store() && is_nethsm(token)) {
    journal_->stop = GuardStop::kStoresUnasked;
  }
}

std::string ObjectGuard::why_stopped() const {
  constexpr auto kReasons = std::to_array<const char*>(
      {"", "the device stores every key, so name one with --key or allow --token-objects",
       "the device has no room for more objects",
       "the device did not destroy an object that it had stored"});
  return kReasons.at(static_cast<std::size_t>(journal_->stop.load()));
}

bool ObjectGuard::permits(const Session& session, const Attributes& attributes) const {
  const bool asks_to_store = says(attributes, CKA_TOKEN, true);
  if (asks_to_store && (!may_store() || says(attributes, CKA_DESTROYABLE, false))) {
    return false;
  }
  // A device may store what it was not asked to.
  if (may_store() && journal_->in_use() >= (asks_to_store ? kMostStored : kJournalEntries / 2)) {
    return false;
  }
  return !attributes.contains(CKA_ID) || is_free_id(session, attributes.at(CKA_ID));
}

ObjectGuard::Entry* ObjectGuard::begin_entry(std::span<Attributes* const> templates) {
  // Letters and digits, which every device takes.
  std::string label = fmt::format("p11emu{:08x}n{}", journal_->mark, ++journal_->next_number);
  for (Attributes* each : templates) {
    label.resize(std::clamp((*each)[CKA_LABEL].size(), label.size(), kLongestName), 'x');
  }
  for (Entry& entry : journal_->entries) {
    if (auto free = Entry::State::kFree;
        entry.state.compare_exchange_strong(free, Entry::State::kUnderWay)) {
      entry.label.set({label.begin(), label.end()});
      entry.id.set({});
      entry.needs_login = false;
      entry.is_out_of_reach = false;
      entry.process = getpid();
      entry.handle = CK_INVALID_HANDLE;
      for (Attributes* each : templates) {
        (*each)[CKA_LABEL] = entry.label.get();
      }
      return &entry;
    }
  }
  return nullptr;
}

ObjectGuard::Outcome ObjectGuard::make(const Session& session,
                                       std::span<Attributes* const> templates,
                                       std::span<const CK_OBJECT_HANDLE> made,
                                       const std::function<CK_RV()>& call) {
  if (allowed_ == TokenObjects::kUnguarded) {
    const CK_RV result = call();
    return {result, result == CKR_OK && session.read(made.back(), CKA_TOKEN) == Bytes{CK_TRUE}};
  }
  const bool could_be_stranded =
      templates.size() == 1 && is_public_key(*templates[0]) && !journal_->destroys_public_keys &&
      (says(*templates[0], CKA_TOKEN, true) || !journal_->has_session_objects);
  const auto is_permitted = [&](const Attributes* each) { return permits(session, *each); };
  Entry* entry = journal_->stop == GuardStop::kNo && !could_be_stranded &&
                         std::ranges::all_of(templates, is_permitted)
                     ? begin_entry(templates)
                     : nullptr;
  if (entry == nullptr) {
    return {};
  }
  Outcome outcome{call()};
  const Bytes label = entry->label.get();
  if (outcome.result != CKR_OK) {
    if (outcome.result == CKR_DEVICE_MEMORY) {
      journal_->stop = GuardStop::kFull;
    }
    // Half of a pair may have been made.
    if (!may_store() || made.size() < 2 || remove(session, *entry)) {
      entry->state = Entry::State::kFree;
    }
    return outcome;
  }
  outcome.is_stored = (!journal_->has_session_objects && is_tpm2_pkcs11(session)) ||
                      std::ranges::any_of(made, [&](CK_OBJECT_HANDLE each) {
                        return is_on_token(session, each, label);
                      });
  if (!outcome.is_stored) {
    journal_->has_session_objects = true;
    entry->state = Entry::State::kFree;
    return outcome;
  }
  if (std::ranges::any_of(
          made, [&](CK_OBJECT_HANDLE each) { return is_ambiguous(session, each, label); })) {
    entry->is_out_of_reach = true;
    entry->state = Entry::State::kStored;
    journal_->stop = may_store() ? GuardStop::kCannotDestroy : GuardStop::kStoresUnasked;
    return {};
  }
  if (session.read(made.back(), CKA_LABEL) != label) {
    const Bytes id = session.read(made.back(), CKA_ID);
    const auto owners = objects_with(session, {{CKA_ID, id}});
    const auto is_new = [&](CK_OBJECT_HANDLE each) { return std::ranges::count(made, each) != 0; };
    entry->id.set(owners && std::ranges::all_of(*owners, is_new) ? id : Bytes());
  }
  entry->needs_login = session.is_logged_in();
  entry->handle = made.back();
  entry->state = Entry::State::kStored;
  if (!may_store()) {
    journal_->stop = GuardStop::kStoresUnasked;
    destroy(session, made);
    outcome.was_taken_back = true;
  } else if (journal_->in_use() > kMostStored) {
    destroy(session, made);
    return {};
  }
  return outcome;
}

CK_RV ObjectGuard::destroy(const Session& session, std::span<const CK_OBJECT_HANDLE> made) {
  const bool asks_about_public_half = made.size() == 2 && allowed_ == TokenObjects::kTemporary &&
                                      !journal_->destroys_public_keys &&
                                      session.read(made[0], CKA_TOKEN) == Bytes{CK_TRUE};
  CK_RV first_failure = CKR_OK;
  for (const CK_OBJECT_HANDLE object : made) {
    if (object != CK_INVALID_HANDLE) {
      const CK_RV result = session->C_DestroyObject(session.handle(), object);
      first_failure = first_failure == CKR_OK ? result : first_failure;
      if (asks_about_public_half && object == made[0] && result == CKR_OK &&
          !session.number(object, CKA_CLASS)) {
        journal_->destroys_public_keys = true;
      }
    }
  }
  if (first_failure == CKR_OK) {
    forget(session, made);
  }
  return first_failure;
}

void ObjectGuard::forget(const Session& session, std::span<const CK_OBJECT_HANDLE> made) {
  const pid_t process = getpid();
  const auto entry = std::ranges::find_if(journal_->entries, [&](const Entry& each) {
    return each.state == Entry::State::kStored && each.process == process &&
           std::ranges::count(made, each.handle) != 0;
  });
  // An imported key may have brought its public half. Without a login a search shows too little.
  if (entry != journal_->entries.end() && (!entry->needs_login || session.is_logged_in()) &&
      !remove(session, *entry)) {
    journal_->stop = GuardStop::kCannotDestroy;
  }
}

// A module that overlooks part of a search's template must not cost anyone a key, so each object's
// name is read before it is destroyed.
bool ObjectGuard::remove(const Session& session, Entry& entry) {
  if (entry.is_out_of_reach && entry.process == getpid()) {
    return false;
  }
  const CK_ATTRIBUTE_TYPE type = entry.id.size == 0 ? CKA_LABEL : CKA_ID;
  const Bytes name = (type == CKA_LABEL ? entry.label : entry.id).get();
  for (int round = 0; round < 3; ++round) {
    auto found = objects_with(session, {{type, name}});
    if (!found) {
      return false;
    }
    std::erase_if(*found, [&](CK_OBJECT_HANDLE each) { return session.read(each, type) != name; });
    if (found->empty()) {
      entry.state = Entry::State::kFree;
      return true;
    }
    for (const CK_OBJECT_HANDLE object : *found) {
      session->C_DestroyObject(session.handle(), object);
    }
  }
  return false;
}

bool ObjectGuard::has_stored_objects() const { return journal_->in_use() != 0; }

std::vector<std::string> ObjectGuard::remove_all(const Session& session) {
  std::vector<std::string> left;
  for (Entry& entry : journal_->entries) {
    if (entry.state != Entry::State::kFree && !remove(session, entry)) {
      const Bytes label = entry.label.get();
      left.emplace_back(label.begin(), label.end());
      // Any other reason to stop must outlast this one.
      auto going = GuardStop::kNo;
      journal_->stop.compare_exchange_strong(going, GuardStop::kCannotDestroy);
    }
  }
  // Some modules let go of a key only in another process.
  if (auto stopped = GuardStop::kCannotDestroy; left.empty()) {
    journal_->stop.compare_exchange_strong(stopped, GuardStop::kNo);
  }
  return left;
}

}  // namespace p11emu::clients
