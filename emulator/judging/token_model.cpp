#include "emulator/judging/token_model.h"

#include <algorithm>
#include <set>

namespace p11emu {
namespace {

using rules::Truth;

// Past this many, one more for ids and one for labels stand for any name.
constexpr std::size_t kMostRenamings = 64;

template <class Number>
bool may_be_equal(const std::optional<Number>& one, const std::optional<Number>& other) {
  return !one || !other || one == other;
}

bool looks_like(const TracedObject& known, const TracedObject& seen, bool in_one_process) {
  const auto may_be_same = [&](TracedValue name, const TracedValue& other) {
    // A trace from the device itself shows what that made up.
    name.shape.name = name.shape.name >= kFirstRandomName ? 0 : name.shape.name;
    return is_same_name(name, other, in_one_process) != Truth::kNo;
  };
  return known.facts.object_class == seen.facts.object_class &&
         may_be_same(known.label, seen.label) && may_be_same(known.id, seen.id) &&
         may_be_equal(known.facts.key_type, seen.facts.key_type) &&
         may_be_equal(known.facts.bits, seen.facts.bits) &&
         may_be_equal(known.facts.curve, seen.facts.curve);
}

// The device's name for an object, in the numbers of the process that now sees it.
TracedValue renumbered(TracedValue name, const TracedObject& before, const TracedObject& seen) {
  if (name == before.id || name == before.label) {
    return name == before.id ? seen.id : seen.label;
  }
  name.shape.name = name.shape.name >= kFirstRandomName ? name.shape.name : 0;
  return name;
}

}  // namespace

const rules::Rule* HeldObject::cause_of(CK_ATTRIBUTE_TYPE attribute) const {
  const auto found = std::ranges::find(alterations, attribute, &Alteration::attribute);
  return found == alterations.end() ? nullptr : found->rule;
}

Truth is_same_name(const TracedValue& one, const TracedValue& other, bool in_one_process) {
  if (one.form != TracedValue::Form::kBytes || other.form != TracedValue::Form::kBytes) {
    return Truth::kUnknown;
  }
  if (one.length != other.length || one.length == 0) {
    return rules::truth_of(one.length == other.length);
  }
  const auto [least, most] = std::minmax(one.shape.name, other.shape.name);
  if (most >= kFirstRandomName || (in_one_process && least != 0)) {
    return rules::truth_of(least == most);
  }
  return one.shape.classes != 0 && other.shape.classes != 0 &&
                 (one.shape.classes != other.shape.classes || one.shape.first != other.shape.first)
             ? Truth::kNo
             : Truth::kUnknown;
}

void TokenModel::take(const Viewer& viewer, const Inventory& inventory) {
  has_inventory_ = true;
  has_private_inventory_ = has_private_inventory_ || inventory.sees_private;
  if (inventory.objects.size() != inventory.count) {
    unlisted_ = std::max(unlisted_,
                         inventory.count < Inventory::kMostCounted ? inventory.count : kUnbounded);
    return;
  }
  unlisted_ = inventory.sees_private ? 0 : unlisted_;
  // With no alterations to carry over, the list replaces what was known.
  std::set<Place> listed;
  for (const TracedObject& object : inventory.objects) {
    if (!has_alterations_ || find(viewer, object) == nullptr) {
      add(viewer, {object});
    }
    listed.emplace(viewer.process, object.handle);
  }
  std::erase_if(objects_, [&](const auto& each) {
    const TracedObject& recorded = each.second.recorded;
    return each.second.is_in_trace && recorded.flag(CKA_TOKEN) == true &&
           (inventory.sees_private || recorded.flag(CKA_PRIVATE) == false) &&
           !listed.contains(each.first);
  });
}

void TokenModel::add(const Viewer& viewer, HeldObject object) {
  note_alterations(viewer.process, object);
  if (objects_.size() >= kMostObjects) {
    ++left_out_;
    lost_cause_ = object.alterations.empty() ? lost_cause_ : object.alterations.front().rule;
    return;
  }
  const Place place(viewer.process,
                    object.is_in_trace ? object.recorded.handle : --last_spare_handle_);
  object.logouts = viewer.logouts;
  objects_.insert_or_assign(place, std::move(object));
}

HeldObject* TokenModel::find(const Viewer& viewer, const TracedObject& object) {
  const auto found = objects_.find({viewer.process, object.handle});
  if (found != objects_.end()) {
    HeldObject& known = found->second;
    if (known.logouts == viewer.logouts || looks_like(known.recorded, object, true)) {
      known.logouts = viewer.logouts;
      return &known;
    }
    retire(found);
  }
  const bool has_names = object.label.form == TracedValue::Form::kBytes;
  return has_names && object.flag(CKA_TOKEN) == true ? adopt(viewer, object) : nullptr;
}

HeldObject* TokenModel::adopt(const Viewer& viewer, const TracedObject& object) {
  std::vector<Objects::iterator> alike;
  for (auto each = objects_.begin(); each != objects_.end(); ++each) {
    const HeldObject& known = each->second;
    const bool is_own = each->first.first == viewer.process;
    if ((!is_own || known.logouts != viewer.logouts) && known.is_in_trace &&
        looks_like(known.recorded, object, is_own) && known.recorded.flag(CKA_TOKEN) == true) {
      alike.push_back(each);
    }
  }
  const Place place(viewer.process, object.handle);
  if (alike.empty()) {
    // So that it is looked for only once.
    if (objects_.size() >= kMostObjects) {
      return nullptr;
    }
    return &objects_.emplace(place, HeldObject{.recorded = object, .logouts = viewer.logouts})
                .first->second;
  }

  const HeldObject& first = alike.front()->second;
  if (unlisted_ != 0 || std::ranges::any_of(alike, [&](Objects::iterator each) {
        return each->second.alterations != first.alterations ||
               each->second.removed_by != first.removed_by;
      })) {
    HeldObject suspect;
    for (const Objects::iterator each : alike) {
      suspect.removed_by =
          each->second.removed_by != nullptr ? each->second.removed_by : suspect.removed_by;
      for (const HeldObject::Alteration& alteration : each->second.alterations) {
        if (suspect.cause_of(alteration.attribute) == nullptr) {
          suspect.alterations.push_back(alteration);
        }
      }
    }
    for (const Objects::iterator each : alike) {
      each->second.is_certain = false;
      each->second.alterations = suspect.alterations;
      each->second.removed_by = suspect.removed_by;
    }
  }
  auto node = objects_.extract(alike.front());
  HeldObject& adopted = node.mapped();
  adopted.held.id = renumbered(adopted.held.id, adopted.recorded, object);
  adopted.held.label = renumbered(adopted.held.label, adopted.recorded, object);
  adopted.recorded = object;
  adopted.logouts = viewer.logouts;
  node.key() = place;
  return &objects_.insert(std::move(node)).position->second;
}

void TokenModel::update(const Viewer& viewer, const HeldObject& object) {
  note_alterations(viewer.process, object);
  if (const auto found = objects_.find({viewer.process, object.recorded.handle});
      !object.is_in_trace && found != objects_.end()) {
    retire(found);
  }
}

void TokenModel::remove_from_device(const Place& place, const rules::Rule& rule, Truth is_removed) {
  const auto found = objects_.find(place);
  if (found == objects_.end()) {
    return;
  }
  HeldObject& object = found->second;
  object.is_on_device = std::min(object.is_on_device, opposite(is_removed));
  object.removed_by = &rule;
  has_alterations_ = true;
  if (!object.is_in_trace && object.is_on_device == Truth::kNo) {
    objects_.erase(found);
  }
}

void TokenModel::end_session_objects(std::size_t process, std::uint64_t session) {
  for (auto each = objects_.lower_bound({process, 0});
       each != objects_.end() && each->first.first == process;) {
    HeldObject& object = each->second;
    if (session != 0 && object.session != session) {
      ++each;
      continue;
    }
    object.session = 0;
    object.is_on_device =
        std::min(object.is_on_device, rules::truth_of(object.held.flag(CKA_TOKEN)));
    const bool ends = object.is_in_trace && object.recorded.flag(CKA_TOKEN) == false;
    object.is_in_trace = object.is_in_trace && !ends;
    each = ends || (!object.is_in_trace && object.is_on_device == Truth::kNo) ? retire(each)
                                                                              : std::next(each);
  }
}

void TokenModel::end_private_session_objects(std::size_t process) {
  for (auto each = objects_.lower_bound({process, 0});
       each != objects_.end() && each->first.first == process; ++each) {
    HeldObject& object = each->second;
    if (object.held.flag(CKA_TOKEN) == false) {
      object.is_on_device =
          std::min(object.is_on_device, opposite(rules::truth_of(object.held.flag(CKA_PRIVATE))));
    }
  }
}

std::uint64_t TokenModel::most_unknown(const Viewer& viewer, bool are_stored) const {
  if (!are_stored) {
    return left_out_;
  }
  return has_inventory_ && (has_private_inventory_ || viewer.sees_private == Truth::kNo)
             ? unlisted_ + left_out_
             : kUnbounded;
}

const rules::Rule* TokenModel::cause_of_miss(std::size_t process,
                                             const TracedTemplate& search) const {
  for (const Renaming& renaming : renamings_) {
    const TracedValue* name = search.find(renaming.alteration.attribute);
    const TracedValue* object_class = search.find(CKA_CLASS);
    if (name != nullptr &&
        (object_class == nullptr ||
         renaming.object_class.value_or(object_class->number) == object_class->number) &&
        is_same_name(*name, renaming.name, renaming.process == process) != Truth::kNo) {
      return renaming.alteration.rule;
    }
  }
  return nullptr;
}

void TokenModel::note_alterations(std::size_t process, const HeldObject& object) {
  has_alterations_ = has_alterations_ || !object.alterations.empty() || !object.is_in_trace ||
                     object.held.facts.bound != object.recorded.facts.bound;
  for (const HeldObject::Alteration& alteration : object.alterations) {
    const bool is_id = alteration.attribute == CKA_ID;
    const TracedValue& name = is_id ? object.recorded.id : object.recorded.label;
    if ((!is_id && alteration.attribute != CKA_LABEL) || name.length == 0 ||
        name == (is_id ? object.held.id : object.held.label)) {
      continue;
    }
    if (renamings_.size() < kMostRenamings) {
      renamings_.push_back({alteration, process, object.recorded.facts.object_class, name});
    } else if (std::ranges::none_of(std::span(renamings_).subspan(kMostRenamings),
                                    [&](const Renaming& each) {
                                      return each.alteration.attribute == alteration.attribute;
                                    })) {
      renamings_.push_back({alteration, process, std::nullopt, {}});
    }
  }
}

TokenModel::Objects::iterator TokenModel::retire(Objects::iterator found) {
  const auto next = std::next(found);
  auto node = objects_.extract(found);
  if (node.mapped().is_in_trace || node.mapped().is_on_device != Truth::kNo) {
    node.key().second = --last_spare_handle_;
    objects_.insert(std::move(node));
  }
  return next;
}

}  // namespace p11emu
