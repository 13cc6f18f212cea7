// What works in a session that is busy, read-only or not logged in.

#include <algorithm>
#include <set>

#include "clients/calibrate/survey/probes/subjects.h"
#include "emulator/rules/object_facts.h"

namespace p11emu::clients::survey {
namespace {

// It finds nothing of the user's.
Move harmless_search() {
  return {.function = Function::C_FindObjectsInit, .templates = {{{CKA_LABEL, random_id()}}}};
}

// The first call of each direction, unless its function has been seen.
void add_starts(const Trial& trial, std::set<Function>& seen, std::vector<Move>& moves) {
  for (const Move& move : trial.probe().moves) {
    if (move.mechanism == trial.mechanism && move.function != Function::C_UnwrapKey &&
        (begins(move.function) || move.function >= Function::C_WrapKey) &&
        seen.insert(move.function).second) {
      moves.push_back(move);
    }
  }
}

// One call of each function that has worked by itself.
std::vector<Move> typical_calls(const Fieldwork& work) {
  std::vector<Move> moves = {harmless_search()};
  std::set<Function> seen;
  for (const Trial& trial : work.trials) {
    add_starts(trial, seen, moves);
  }
  // NSS hashes in every slot, but lists that in only one.
  if (!seen.contains(Function::C_DigestInit)) {
    moves.push_back({Function::C_DigestInit, CKM_SHA256});
  }
  for (const Record* made : typical_objects(work)) {
    moves.push_back(made->probe.moves.front());
  }
  return moves;
}

void add_calls_on(const Record& made, std::vector<Move>& moves) {
  const Operand fresh{made.probe.keep_as, 0, true};
  const Attributes label = {{CKA_LABEL, random_id()}};
  moves.push_back({.function = Function::C_DestroyObject, .key = fresh});
  moves.push_back({.function = Function::C_SetAttributeValue, .key = fresh, .templates = {label}});
  moves.push_back(
      {.function = Function::C_CopyObject, .key = {fresh.source, 0}, .templates = {label}});
  moves.push_back({.function = Function::C_GetAttributeValue,
                   .key = {fresh.source, 0},
                   .templates = {{{CKA_CLASS, {}}}}});
}

// Adds those that make objects, with the flag set and with it cleared.
std::vector<Move> both_ways(const std::vector<Move>& moves, CK_ATTRIBUTE_TYPE flag) {
  std::vector<Move> all = moves;
  for (Move move : moves) {
    for (const CK_BBOOL value : std::initializer_list<CK_BBOOL>{CK_TRUE, CK_FALSE}) {
      if (rules::makes_objects(move.function)) {
        std::ranges::for_each(move.templates, [&](Attributes& each) { each[flag] = {value}; });
        all.push_back(move);
      }
    }
  }
  return all;
}

// Those that the original takes in a fresh session that can write and is logged in.
std::vector<Move> accepted_of(Inquiry& inquiry, std::vector<Move> moves) {
  std::erase_if(moves, [&](const Move& each) { return !inquiry.ask({{each}}, {}).is_accepted(); });
  return moves;
}

}  // namespace

void probe_sessions(Fieldwork& work) {
  std::vector<Move> calls = typical_calls(work);
  if (!work.stock.plain_objects().empty()) {
    add_calls_on(*work.stock.plain_objects().front(), calls);
  }
  calls = accepted_of(work.inquiry, calls);
  for (const Move& first : calls) {
    std::set<Function> seen;
    for (const Move& second : calls) {
      const bool is_judged =
          rules::calls_with(of_call(Topic::kActive).selector()).contains(second.function);
      // What makes or changes objects is tried only during a search and a digest, as it is slow.
      const bool is_worth_it = begins(second.function) || first.key.source == 0;
      if (begins(first.function) && is_judged && is_worth_it &&
          seen.insert(second.function).second) {
        const bool searches_twice =
            first.function == Function::C_FindObjectsInit && second.function == first.function;
        work.inquiry.ask({.probe = {{first, second}},
                          .suspects = {of_call(Topic::kActive), of_call(Topic::kRunning)},
                          .mistake = searches_twice ? std::optional(rules::Tolerance::kSecondSearch)
                                                    : std::nullopt});
      }
    }
  }
  for (const Move& move : accepted_of(work.inquiry, both_ways(calls, CKA_TOKEN))) {
    work.inquiry.ask({.moves = {move}, .is_read_only = true}, {of_call(Topic::kSession)});
  }
}

void probe_without_login(Fieldwork& work) {
  std::vector<Move> calls = {harmless_search(),
                             {.function = Function::C_GenerateRandom, .bytes = 32},
                             {.function = Function::C_SeedRandom, .bytes = 32}};
  std::set<Function> seen;
  for (Trial trial : work.trials) {
    if (trial.direction.forward == Function::C_WrapKey || seen.contains(trial.direction.forward)) {
      continue;
    }
    if (trial.direction.forward != Function::C_DigestInit) {
      Attributes flags = flags_for(rules::use_of(trial.direction.forward));
      flags[CKA_PRIVATE] = {CK_FALSE};
      trial.key = work.stock.key_with(trial.key.shape, flags).value_or(trial.key);
    }
    add_starts(trial, seen, calls);
  }
  for (const Record* made : typical_objects(work)) {
    calls.push_back(made->probe.moves.front());
  }
  if (const auto& plain = work.stock.plain_objects(); !plain.empty()) {
    if (const Record* open = work.stock.with(*plain.front(), {{CKA_PRIVATE, {CK_FALSE}}})) {
      add_calls_on(*open, calls);
    }
  }
  // An operand that is made afresh would need a login each time.
  std::erase_if(calls, [](const Move& each) { return each.key.is_fresh; });
  calls = accepted_of(work.inquiry, both_ways(calls, CKA_PRIVATE));
  // All the operands are made before the one logout.
  Probe probe{.is_logged_out = true};
  for (const Move& move : calls) {
    if (move.key.source != 0) {
      probe.sources[move.key.source];
    }
  }
  for (const Move& move : calls) {
    probe.moves = {move};
    probe.moves[0].is_officers = false;
    work.inquiry.ask(probe, {of_call(Topic::kLogin)});
  }
}

}  // namespace p11emu::clients::survey
