// Calls with two faults, each of which the original has refused by itself. They show which it
// checks for first.

#include <algorithm>
#include <utility>
#include <vector>

#include "clients/calibrate/survey/probes/subjects.h"
#include "common/cryptoki/attributes.h"

namespace p11emu::clients::survey {
namespace {

// One with a single move, which makes an object of a known class.
bool is_refused_making(const Record& record) {
  const Move& move = record.probe.moves.front();
  return record.probe.moves.size() == 1 && makes_or_copies_objects(move.function) &&
         record.original.is_refused() && !record.suspects.empty() && !record.is_compound &&
         !record.probe.is_read_only && !record.probe.is_logged_out && !record.probe.is_bare &&
         facts_of_made(move, 0).object_class;
}

// The others are so many that their rules would grow too long to read.
bool is_about_size_or_flag(const Record& record) {
  const Feature& suspect = record.suspects.front();
  return suspect == kCalled || suspect == of_call(Topic::kLacks) ||
         suspect == of_made(Topic::kBits) || suspect == of_made(Topic::kCurve) ||
         (suspect.topic == Topic::kAttributeValue && record.built_in.is_accepted() &&
          attribute_form(suspect.attribute) == AttributeForm::kFlag);
}

// `changed` has the fault of `first`, and one in `second`.
void ask_with_second_fault(Inquiry& inquiry, const Record& first, Probe changed, Feature second) {
  Record& record = inquiry.ask({.probe = std::move(changed),
                                .suspects = first.suspects,
                                .half = first.half,
                                .is_compound = true});
  if (record.original.is_refused() &&
      record.original.replies.back().code != first.original.replies.back().code) {
    record.suspects = {second};
  }
}

// For a device that has no session objects. The last move is the one that was refused.
void ask_for_session_object(Inquiry& inquiry, const Record& record) {
  Probe probe{.moves = record.probe.moves, .is_read_only = record.probe.is_read_only};
  Move& move = probe.moves.back();
  move.is_officers = false;
  for (Attributes& each : move.templates) {
    if (!each.contains(CKA_TOKEN) ||
        std::exchange(each[CKA_TOKEN], {CK_FALSE}) == Bytes{CK_FALSE}) {
      return;
    }
  }
  ask_with_second_fault(inquiry, record, std::move(probe), in_template(CKA_TOKEN));
}

bool was_refused_as_busy(const Record& record) {
  return record.original.is_refused() &&
         makes_or_copies_objects(record.probe.moves.back().function) && !record.suspects.empty() &&
         record.suspects.front() == of_call(Topic::kActive);
}

// What the original wanted before it would make such an object at all is taken away again.
void withdraw_concessions(Fieldwork& work, const Record& record) {
  const Move& given = record.probe.moves.front();
  const auto ask_without = [&](CK_ATTRIBUTE_TYPE type, Move move) {
    if (given.templates.back().contains(type) && record.suspects.front().attribute != type) {
      for (Attributes& each : move.templates) {
        each.erase(type);
      }
      ask_with_second_fault(work.inquiry, record, {{move}}, in_template(type, Aspect::kGiven));
    }
  };
  Move as_user = given;
  if (std::exchange(as_user.is_officers, false)) {
    ask_with_second_fault(work.inquiry, record, {{as_user}}, of_call(Topic::kLogin));
    ask_without(CKA_ID, as_user);
  }
  if (facts_of_made(given, given.templates.size() - 1).object_class == CKO_PUBLIC_KEY) {
    ask_without(CKA_WRAP, as_user);
  }
  if (!work.stock.has_session_objects() && is_about_size_or_flag(record)) {
    ask_for_session_object(work.inquiry, record);
  }
}

// A parameter that was refused, with a type of key that was.
void cross_derivations(Inquiry& inquiry, const std::vector<const Record*>& refused) {
  const auto of_type = std::ranges::find_if(refused, [](const Record* each) {
    return each->probe.moves.front().function == Function::C_DeriveKey &&
           each->suspects.front() == of_made(Topic::kKeyType);
  });
  if (of_type == refused.end()) {
    return;
  }
  for (const Record* record : refused) {
    if (Move move = record->probe.moves.front();
        move.function == Function::C_DeriveKey &&
        record->suspects.front().subject == Subject::kParameter) {
      move.templates = (*of_type)->probe.moves.front().templates;
      ask_with_second_fault(inquiry, *record, {{move}}, of_made(Topic::kKeyType));
    }
  }
}

}  // namespace

void probe_order_of_checks(Fieldwork& work) {
  work.stock.blame_failures();
  std::vector<const Record*> refused;
  std::vector<const Record*> busy;
  for (const Record& record : work.inquiry.records()) {
    if (is_refused_making(record)) {
      refused.push_back(&record);
    } else if (was_refused_as_busy(record) && !work.stock.has_session_objects()) {
      busy.push_back(&record);
    }
  }
  for (const Record* record : busy) {
    ask_for_session_object(work.inquiry, *record);
  }
  cross_derivations(work.inquiry, refused);
  // An operand would need a login each time.
  std::erase_if(refused,
                [](const Record* each) { return each->probe.moves.front().key.source != 0; });
  for (const Record* record : refused) {
    withdraw_concessions(work, *record);
  }
  for (const Record* record : refused) {
    if (Move move = record->probe.moves.front(); is_about_size_or_flag(*record)) {
      move.is_officers = false;
      ask_with_second_fault(work.inquiry, *record, {.moves = {move}, .is_logged_out = true},
                            of_call(Topic::kLogin));
    }
  }
}

}  // namespace p11emu::clients::survey
