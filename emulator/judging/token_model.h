// The objects that a token holds as a trace goes on: as they were recorded, and as a device with
// other rules would hold them.
#pragma once

#include <map>
#include <vector>

#include "emulator/trace/traced_object.h"

namespace p11emu {

struct HeldObject {
  struct Alteration {
    CK_ATTRIBUTE_TYPE attribute;
    const rules::Rule* rule;

    bool operator==(const Alteration&) const = default;
  };

  // Null if no rule has changed this attribute.
  [[nodiscard]] const rules::Rule* cause_of(CK_ATTRIBUTE_TYPE attribute) const;

  TracedObject recorded;
  TracedObject held = recorded;
  // The one that made it.
  std::uint64_t session = 0;
  rules::Truth is_on_device = rules::Truth::kYes;
  bool is_in_trace = true;
  // False if it may have been taken for another that looks the same.
  bool is_certain = true;
  // Its process's count when it was last seen under its handle.
  std::uint64_t logouts = 0;
  std::vector<Alteration> alterations{};
  const rules::Rule* removed_by = nullptr;
};

// A process, as it looks at a token.
struct Viewer {
  std::size_t process = 0;
  rules::Truth sees_private = rules::Truth::kUnknown;
  std::uint64_t logouts = 0;
};

// The numbers of names from this one on are for those that a device makes up. They hold in all
// processes, and differ from any name that a program gives.
inline constexpr std::uint32_t kFirstRandomName = 1U << 31;

rules::Truth is_same_name(const TracedValue& one, const TracedValue& other, bool in_one_process);

class TokenModel {
 public:
  // The process whose numbers an object's names have, and its handle there.
  using Place = std::pair<std::size_t, std::uint64_t>;

  // Further objects are only counted.
  static constexpr std::size_t kMostObjects = 8192;
  // Stands for a count or a size that has no known limit.
  static constexpr std::uint64_t kUnbounded = std::uint64_t{1} << 40;

  void take(const Viewer& viewer, const Inventory& inventory);
  void add(const Viewer& viewer, HeldObject object);
  // A token object that is new under this handle is looked for among those of other processes and
  // of earlier logins, by its kind and its names' shapes. Null if it is not held.
  HeldObject* find(const Viewer& viewer, const TracedObject& object);
  // Call it after a change to one that was found, which may not be used again.
  void update(const Viewer& viewer, const HeldObject& object);
  void remove_from_device(const Place& place, const rules::Rule& rule, rules::Truth is_removed);

  // For a session, or for all of a process's if `session` is 0.
  void end_session_objects(std::size_t process, std::uint64_t session);
  void end_private_session_objects(std::size_t process);

  // Gives `visit` the place of each object, the object, and whether the viewer would find it.
  template <class Visit>
  void for_each_seen_by(const Viewer& viewer, Visit visit) const {
    using rules::Truth;
    for (const auto& [place, object] : objects_) {
      const TracedObject& held = object.held;
      const Truth is_seen = std::min(
          {object.is_on_device,
           place.first == viewer.process ? Truth::kYes : rules::truth_of(held.flag(CKA_TOKEN)),
           std::max(viewer.sees_private, opposite(rules::truth_of(held.flag(CKA_PRIVATE))))});
      if (is_seen != Truth::kNo) {
        visit(place, object, is_seen);
      }
    }
  }
  // How many more it may see, of which nothing is known.
  [[nodiscard]] std::uint64_t most_unknown(const Viewer& viewer, bool are_stored) const;

  [[nodiscard]] bool has_alterations() const { return has_alterations_; }
  // A rule that has changed an object for which there was no room, or null.
  [[nodiscard]] const rules::Rule* lost_cause() const { return lost_cause_; }
  // A rule that has given another name to an object which this search may be meant to find, or
  // null.
  [[nodiscard]] const rules::Rule* cause_of_miss(std::size_t process,
                                                 const TracedTemplate& search) const;
  std::uint32_t random_name() { return kFirstRandomName | ++random_names_; }

 private:
  using Objects = std::map<Place, HeldObject>;

  struct Renaming {
    HeldObject::Alteration alteration;
    std::size_t process;
    std::optional<CK_OBJECT_CLASS> object_class;
    TracedValue name;
  };

  HeldObject* adopt(const Viewer& viewer, const TracedObject& object);
  void note_alterations(std::size_t process, const HeldObject& object);
  // Takes it off its handle, or forgets it if it is nowhere. Returns the next.
  Objects::iterator retire(Objects::iterator found);

  Objects objects_;
  bool has_inventory_ = false;
  bool has_private_inventory_ = false;
  std::uint64_t unlisted_ = 0;
  std::uint64_t left_out_ = 0;
  bool has_alterations_ = false;
  const rules::Rule* lost_cause_ = nullptr;
  std::vector<Renaming> renamings_;
  std::uint32_t random_names_ = 0;
  // For objects without a handle, counting down.
  std::uint64_t last_spare_handle_ = UINT64_MAX;
};

}  // namespace p11emu
