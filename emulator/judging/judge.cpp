#include "emulator/judging/judge.h"

#include <filesystem>
#include <utility>

#include "emulator/judging/recorded_destruction.h"
#include "emulator/operation.h"

namespace p11emu {
namespace {

using rules::Decision;
using rules::Truth;

// Even without templates, a trace has the handle of each new object that was not asked to be a
// token object.
std::array<std::optional<bool>, 2> token_flags_of(const TracedCall& traced) {
  const auto asked = [&](std::size_t place) { return std::optional(traced.made[place] == 0); };
  const Function function = traced.call.function;
  // It has no handle for a block of keys either.
  const bool may_be_key_block = function == Function::C_DeriveKey && traced.made[0] == 0;
  if (traced.result != CKR_OK || traced.call.outcome == Outcome::kSizeQuery ||
      !rules::makes_objects(function) || may_be_key_block) {
    return {};
  }
  return {asked(0), function == Function::C_GenerateKeyPair ? asked(1) : std::nullopt};
}

bool is_batched(const Call& call, const TracedCall& traced) {
  return traced.call.kind == CallKind::kBatch && call.kind != CallKind::kBatch;
}

// Whether it begins, or is a step of, an operation that a session keeps.
bool is_of_operation(const Call& call) {
  return call.operation.role != Role::kOther && !transports_key(call.function) &&
         call.function != Function{};
}

// The token has then found no such object, and no more would the rules.
bool lacks_its_object(const TracedCall& traced) {
  const std::uint64_t code = traced.result;
  return traced.rule.empty() &&
         (code == CKR_OBJECT_HANDLE_INVALID || code == CKR_KEY_HANDLE_INVALID ||
          code == CKR_WRAPPING_KEY_HANDLE_INVALID || code == CKR_UNWRAPPING_KEY_HANDLE_INVALID ||
          (code == CKR_USER_NOT_LOGGED_IN && traced.key.flag(CKA_PRIVATE) == true));
}

// Most calls of a long trace are steps that no rule is about, with a key that none has changed.
bool is_plain_step(const rules::Rulebook& rulebook, const Call& call, const TracedCall& traced,
                   const RecordedSessions::Session& session) {
  return (call.kind == CallKind::kUpdate || call.kind == CallKind::kFinal) &&
         is_of_operation(call) && call.second.role == Role::kOther && call.operation.mechanism &&
         !is_batched(call, traced) &&
         (session.slot == nullptr ||
          (session.logouts == session.slot->logouts && !session.slot->token->has_alterations())) &&
         !rulebook.may_concern(call.function, *call.operation.mechanism);
}

std::optional<rules::LoggedIn> login_of(const RecordedSessions::Session& session, Instant now) {
  return session.slot != nullptr && now >= session.slot->login_changed ? session.slot->login
                                                                       : std::nullopt;
}

}  // namespace

bool runs_without_device(Function function) {
  using enum Function;
  return function == C_Initialize || function == C_Finalize || function == C_GetFunctionList ||
         function == C_GetInterfaceList || function == C_GetInterface;
}

Judge::Judge(const Profile& profile, const TraceIndex& index, const OpenSessions& sessions,
             const Options& options)
    : rulebook_(profile), options_(options), sessions_(sessions) {
  std::vector<std::size_t> threads(index.processes.size());
  for (const TracedThread& thread : index.threads) {
    ++threads[thread.process];
  }
  // `run` names a file by its absolute path.
  std::error_code unnamed;
  const std::string path = std::filesystem::absolute(profile.name, unnamed);
  processes_.reserve(threads.size());
  for (const TracedProcess& process : index.processes) {
    const std::size_t place = processes_.size();
    processes_.push_back(
        {.sessions = {place, tokens_[process.token_dir], options.is_untimed || threads[place] == 1},
         .threads = threads[place],
         .is_judged = !rulebook_.rules().empty() && !process.never_initialised,
         .has_evidence = process.has_evidence,
         .was_recorded_here =
             options.is_own_trace || process.profile == profile.name || process.profile == path});
  }
}

void Judge::enter(std::size_t process, const TracedCall& traced) {
  Process& own = processes_[process];
  running_processes_ += std::exchange(own.has_started, true) ? 0 : 1;
  if (traced.inventory && own.is_judged) [[unlikely]] {
    if (const Session& session = own.sessions[traced.call.session]; session.slot != nullptr) {
      session.slot->token->take(viewer_of(process, session, traced.start), *traced.inventory);
    }
  }
}

void Judge::leave(std::size_t process, const TracedCall& traced) {
  if (Process& own = processes_[process]; own.is_judged) {
    own.sessions.follow(traced);
  }
}

void Judge::end_thread(std::size_t process) {
  if (Process& own = processes_[process]; --own.threads == 0) {
    own.sessions.end();
    --running_processes_;
  }
}

// The call that names it is recorded with the vendor's number and no algorithm, and its steps with
// the standard's number.
void Judge::resolve_alias(std::size_t process, Call& call) {
  Operation& operation = call.operation;
  if (rulebook_.profile().behaviour.vendor.empty() || !operation.mechanism) {
    return;
  }
  std::optional<std::uint32_t> none;
  auto& alias = is_of_operation(call)
                    ? processes_[process].sessions[call.session].running(operation.role).alias
                    : none;
  if (const auto standard = rulebook_.offer(*operation.mechanism).stands_for) {
    alias = operation.mechanism;
    const Operation meant = operation_of(*standard, operation.role);
    operation.algorithm = meant.algorithm;
    operation.hash = meant.hash;
  } else if (call.kind == CallKind::kInit) {
    alias.reset();
  } else if (alias && rulebook_.offer(*alias).stands_for == *operation.mechanism) {
    operation.mechanism = alias;
  }
}

bool Judge::follows_refusal(std::size_t process, const Call& call) {
  Process& own = processes_[process];
  return own.is_judged && call.kind != CallKind::kInit && is_of_operation(call) &&
         own.sessions[call.session].running(call.operation.role).is_refused;
}

Decision Judge::decide(std::size_t process, const Call& call, const TracedCall& traced) {
  Process& own = processes_[process];
  if (!own.is_judged || traced.injected || runs_without_device(traced.call.function) ||
      (traced.result == CKR_SESSION_HANDLE_INVALID && traced.rule.empty())) {
    return {};
  }
  // The device finds out that it lacks a function before it looks at anything else.
  const bool has_nothing_to_judge =
      traced.is_abort || (traced.result == CKR_OPERATION_NOT_INITIALIZED && traced.rule.empty());
  if (has_nothing_to_judge || call.kind == CallKind::kDualUpdate ||
      call.function == Function::C_DigestKey) {
    if (Decision decision = decide_function(call.function);
        has_nothing_to_judge || decision.rule != nullptr) {
      return decision;
    }
  }
  Session& session = own.sessions[traced.call.session];
  if (is_plain_step(rulebook_, call, traced, session)) {
    own.sessions.advance(session.running(call.operation.role), call);
    return {};
  }
  Case of{process, call, traced, session};
  note_circumstances(of);
  if (is_batched(call, traced)) {
    return decide_batched(call, of.circumstances);
  }
  TracedObject key_on_device;
  look_up_keys(of, key_on_device);
  Decision decision = RecordedMaking::suits(traced)
                          ? decide_making(of)
                          : decide_recorded(rulebook_, call, of.circumstances);
  if (lacks_its_object(traced)) {
    decision.doubt = decision.unknown = nullptr;
  }
  add_consequence(of, decision);
  if (call.function == Function::C_DestroyObject && traced.result == CKR_OK && of.key != nullptr) {
    follow_destruction(*of.token, of.viewer, *of.key, decision);
  }
  if (is_of_operation(call) && call.outcome != Outcome::kRefused) {
    bool& is_refused = of.session.running(call.operation.role).is_refused;
    is_refused = refuses(decision.rule) || (is_refused && call.kind != CallKind::kInit);
  }
  return decision;
}

Viewer Judge::viewer_of(std::size_t process, const Session& session, Instant now) const {
  const rules::LoginProfile& roles = rulebook_.profile().behaviour.login;
  const std::optional<rules::LoggedIn> login = login_of(session, now);
  return {process,
          !roles.is_needed ? Truth::kYes
          : !login         ? Truth::kUnknown
                           : rules::truth_of(login == rules::LoggedIn::kUser ||
                                             (login == rules::LoggedIn::kSo && roles.so_makes_keys)),
          session.slot != nullptr ? session.slot->logouts : 0};
}

void Judge::note_circumstances(Case& of) {
  using enum Function;
  Process& own = processes_[of.process];
  const Call& call = of.call;
  const TracedCall& traced = of.traced;
  Session& session = of.session;
  Circumstances& known = of.circumstances;
  known.key_size_is_assumed = options_.key_sizes_are_assumed;
  known.is_untimed = options_.is_untimed;
  known.login = login_of(session, traced.start);
  known.access = session.access;
  if (session.slot != nullptr) {
    of.token = session.slot->token;
    // As in the live module: a logout ends some operations, and only the token knows which.
    if (std::exchange(session.logouts, session.slot->logouts) != session.slot->logouts) {
      session.active = 0;
    }
  }
  if (session.active) {
    known.running = session.active;
    known.busy = session.active == 0                     ? rules::Busy::kNothing
                 : session.active == operations::kSearch ? rules::Busy::kSearch
                                                         : rules::Busy::kOperation;
  }
  if (is_batched(call, traced)) {
    known.earlier = Circumstances::Progress();
    return;
  }
  known.traced = &traced;
  if (is_of_operation(call)) {
    RecordedSessions::Running& running = session.running(call.operation.role);
    // A log shows some keys' sizes only after their C_*Init.
    known.is_new_key = call.kind == CallKind::kInit || !own.has_evidence || running.is_refused;
    known.earlier = own.sessions.progress_before(running, call);
    own.sessions.advance(running, call);
    if (call.kind == CallKind::kDualUpdate) {
      own.sessions.advance(session.running(call.second.role), call);
    }
  } else if (call.function == C_OpenSession) {
    const std::uint32_t refused = traced.result != CKR_OK ? 1 : 0;
    known.sessions = sessions_.count() + refused;
    known.own_sessions = sessions_.count_of(of.process) + refused;
    known.access = access_asked_by(traced);
  } else if (call.function == C_Login || call.function == C_LoginUser) {
    known.user = traced.detail;
    known.logins = traced.detail == CKU_CONTEXT_SPECIFIC
                       ? rules::Fact::absent()
                       : rules::Fact::between(1, running_processes_);
  } else {
    known.asks_for_token = token_flags_of(traced);
  }
}

// `key_on_device` is room for the key, if the device would hold it otherwise than it was recorded.
void Judge::look_up_keys(Case& of, TracedObject& key_on_device) const {
  const TracedCall& traced = of.traced;
  const Function function = traced.call.function;
  const bool has_key = traced.key.facts.object_class && !lacks_its_object(traced);
  of.circumstances.key = has_key ? &traced.key : nullptr;
  of.viewer = viewer_of(of.process, of.session, traced.start);
  if (of.token == nullptr) {
    return;
  }
  TokenModel& token = *of.token;
  if (function == Function::C_FindObjectsInit && !traced.templates.empty()) {
    of.consequence = {token.cause_of_miss(of.process, traced.templates[0]),
                      CKR_OBJECT_HANDLE_INVALID};
  }
  if (!has_key || (!token.has_alterations() && function != Function::C_DestroyObject &&
                   !rules::changes_stored(function))) {
    return;
  }
  if (older_form_of(function) == Function::C_WrapKey && traced.second_key) {
    if (const HeldObject* wrapped = token.find(of.viewer, *traced.second_key)) {
      of.consequence = consequence_for_wrapped(*wrapped);
    }
  }
  of.key = token.find(of.viewer, traced.key);
  if (of.key == nullptr) {
    of.consequence.consider({token.lost_cause(), CKR_KEY_FUNCTION_NOT_PERMITTED});
    return;
  }
  if (of.circumstances.is_new_key) {
    Consequence own = consequence_for_key(traced, *of.key, of.viewer);
    own.consider(of.consequence);
    of.consequence = own;
  }
  const TracedObject& held = of.key->held;
  key_on_device = traced.key;
  key_on_device.facts.bound = held.facts.bound ? held.facts.bound : traced.key.facts.bound;
  for (const auto& [attribute, rule] : of.key->alterations) {
    key_on_device.set_flag(attribute, of.key->is_certain ? held.flag(attribute) : std::nullopt);
    key_on_device.id = attribute == CKA_ID ? held.id : key_on_device.id;
    key_on_device.label = attribute == CKA_LABEL ? held.label : key_on_device.label;
  }
  of.circumstances.key = &key_on_device;
}

Decision Judge::decide_function(Function function) const {
  const rules::Rule* rule = rulebook_.decide(rules::Evidence(function)).rule;
  return {.rule = refuses(rule) ? rule : nullptr};
}

// As its C_*Init and one single-part call.
Decision Judge::decide_batched(const Call& call, const Circumstances& circumstances) const {
  Decision whole = decide_recorded(rulebook_, call, circumstances);
  for (const Operation* operation : {&call.second, &call.operation}) {
    if (operation->role == Role::kOther) {
      continue;
    }
    const Function init = function_of(CallKind::kInit, operation->role);
    const Decision begun = decide_recorded(
        rulebook_, {.function = init, .kind = CallKind::kInit, .operation = *operation},
        circumstances);
    whole.rule = begun.rule != nullptr ? begun.rule : whole.rule;
    whole.doubt = begun.doubt != nullptr ? begun.doubt : whole.doubt;
    whole.unknown = begun.unknown != nullptr ? begun.unknown : whole.unknown;
  }
  return whole;
}

Decision Judge::decide_making(Case& of) {
  RecordedMaking making(rulebook_, of.traced, of.token, of.viewer, of.key);
  of.circumstances.making = &making;
  Decision decision = decide_recorded(rulebook_, of.call, of.circumstances);
  making.draft(decision);
  // What the counters count depends on the changes, such as a forced CKA_TOKEN.
  if (rulebook_.counts_objects() && (decision.doubt != nullptr || decision.unknown != nullptr)) {
    decision = decide_recorded(rulebook_, of.call, of.circumstances);
  }
  of.circumstances.making = nullptr;
  if (refuses(decision.rule)) {
    return decision;
  }
  if (of.call.function != Function::C_SetAttributeValue) {
    for (const HeldObject& made : making.objects()) {
      of.consequence.consider(consequence_for_new(made, of.viewer, of.session.access));
    }
  }
  if (of.traced.result == CKR_OK && of.call.outcome != Outcome::kSizeQuery) {
    making.commit(decision.rule, was_recorded_here(of.process));
    of.session.has_made_objects = true;
  }
  return decision;
}

void Judge::add_consequence(const Case& of, Decision& decision) {
  const auto [cause, code, is_certain] = of.consequence;
  // A call that has failed with no device says nothing about this one.
  const bool has_failed_so = was_recorded_here(of.process) && of.traced.result == code;
  if (cause == nullptr || decision.rule != nullptr ||
      (!has_failed_so && (of.traced.result != CKR_OK || was_recorded_here(of.process)))) {
    return;
  }
  const auto found = consequences_.try_emplace({cause, code}, *cause).first;
  found->second.code = code;
  if (is_certain || has_failed_so) {
    decision = {.rule = &found->second, .doubt = decision.doubt};
  } else if (decision.doubt == nullptr) {
    decision.doubt = &found->second;
  }
}

}  // namespace p11emu
