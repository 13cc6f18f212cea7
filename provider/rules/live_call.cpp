#include "provider/rules/live_call.h"

#include <algorithm>
#include <forward_list>
#include <utility>

#include "common/cryptoki/attributes.h"
#include "emulator/rules/parameters.h"
#include "emulator/trace/traced_call.h"

namespace p11emu::rules {
namespace {

constexpr std::size_t kKnownKeysPerSession = 32;

Fact attribute_fact(CK_ATTRIBUTE_TYPE type, ByteView value) {
  const AttributeForm form = attribute_form(type);
  const std::optional<CK_ULONG> number = value_number(value);
  if (form == AttributeForm::kFlag || form == AttributeForm::kNumber) {
    // The token refuses a value of the wrong size.
    return number ? Fact::of(*number) : Fact();
  }
  return number && type >= CKA_VENDOR_DEFINED ? Fact::of(*number) : Fact::of_bytes(value);
}

Fact attribute_fact(CK_ATTRIBUTE_TYPE type, Template attributes) {
  const CK_ATTRIBUTE* found = attribute_in(attributes, type);
  return found == nullptr ? Fact::absent() : attribute_fact(type, value_bytes(*found));
}

// One bit for each OperationKind, which begins as Underway does.
std::uint64_t kinds_in(CK_FLAGS active) {
  std::uint64_t kinds = 0;
  for_each_kind(active, [&](OperationKind kind) { kinds |= 1U << static_cast<unsigned>(kind); });
  return kinds;
}

class LiveCall final : public Evidence {
 public:
  LiveCall(CallScope& scope, const Particulars& said)
      : Evidence(said.function, said.use), scope_(scope), said_(said) {
    offer = said.offer;
    mechanism = offer != nullptr ? Fact::of(said.mechanism) : Fact::absent();
    is_new_key = said.running == nullptr;
    is_update = said.is_update;
  }

  [[nodiscard]] Fact fact(const Selector& selector) const override {
    const Topic topic = selector.topic;
    const bool is_length =
        topic == Topic::kBytes || topic == Topic::kTotalBytes || topic == Topic::kUpdated;
    asked_lengths_ = asked_lengths_ || is_length;
    const Fact found = find(selector);
    is_repeatable_ =
        is_repeatable_ && found.form != Fact::Form::kUnknown &&
        (is_length || topic == Topic::kLogin || topic == Topic::kActive ||
         topic == Topic::kRunning || topic == Topic::kSession || topic == Topic::kParameterBytes ||
         (selector.subject == Subject::kKey && topic != Topic::kAttributeValue));
    return found;
  }

  // Whether a Passed holds every fact that was asked for.
  [[nodiscard]] bool is_repeatable() const { return is_repeatable_; }
  [[nodiscard]] bool asked_lengths() const { return asked_lengths_; }

  [[nodiscard]] Fact find(const Selector& selector) const {
    switch (selector.subject) {
      case Subject::kCall:
        return of_call(selector.topic);
      case Subject::kMade:
        return of_template(selector);
      case Subject::kOther:
        return said_.made.size() == 2
                   ? attribute_fact(selector.attribute, said_.made[1 - said_.half].given)
                   : Fact::absent();
      case Subject::kKey:
        return of_stored(said_.key, selector);
      case Subject::kWrapped:
        return of_stored(said_.wrapped, selector);
      default:
        return offer == nullptr
                   ? Fact::absent()
                   : of_parameter(offer->stands_for.value_or(said_.mechanism), selector.topic);
    }
  }

  [[nodiscard]] std::optional<Template> attributes() const override { return said_.attributes; }

  [[nodiscard]] Fact count(Topic counter, const Check* classes) const override {
    const bool counts_stored = counter != Topic::kSessionObjects;
    if (said_.made.empty() || said_.made[said_.half].is_stored != counts_stored) {
      return said_.made.empty() || said_.made[said_.half].is_stored ? Fact::absent() : Fact();
    }
    CK_BBOOL token = counts_stored ? CK_TRUE : CK_FALSE;
    auto objects = scope_.census().find(std::array{CK_ATTRIBUTE{CKA_TOKEN, &token, sizeof token}});
    if (!objects) {
      return {};
    }
    std::uint64_t total = 0;
    const auto add = [&](const Footprint& object) {
      if (classes == nullptr || passes(*classes, object.object_class)) {
        total += counter == Topic::kStorage ? object.bytes : 1;
      }
    };
    for (const NewObject& object : said_.made) {
      if (object.is_stored == counts_stored) {
        add(object.footprint);
      }
      for (const CK_OBJECT_HANDLE replaced : object.replaced) {
        std::erase(*objects, replaced);
      }
    }
    const ObjectReader reader = scope_.reader();
    for (const CK_OBJECT_HANDLE object : *objects) {
      add(classes == nullptr && counter != Topic::kStorage ? Footprint()
          : counts_stored ? scope_.session->slot->footprints.of(object, reader)
                          : Footprint{reader.number(object, CKA_CLASS).value_or(0)});
    }
    return Fact::of(total);
  }

  [[nodiscard]] Truth is_taken(CK_ATTRIBUTE_TYPE attribute, bool in_class) const override {
    const CK_ATTRIBUTE* name = attribute_in(said_.attributes, attribute);
    const auto object_class =
        said_.made.empty() ? std::nullopt : said_.made[said_.half].facts.object_class;
    if (name == nullptr || said_.made.empty() || (in_class && !object_class)) {
      return Truth::kUnknown;
    }
    auto owners = scope_.census().find_named(*name, in_class ? object_class : std::nullopt);
    if (owners && function == Function::C_SetAttributeValue) {
      std::erase(*owners, said_.key);
    }
    return owners ? truth_of(!owners->empty()) : Truth::kUnknown;
  }

 private:
  [[nodiscard]] Fact of_call(Topic topic) const {
    const Invocation& call = scope_.call;
    const SessionState* session = scope_.session;
    const Running* running = said_.running;
    switch (topic) {
      case Topic::kParameterBytes:
        return Fact::of(said_.parameter.size());
      case Topic::kBytes:
        return Fact::of(said_.bytes);
      case Topic::kTotalBytes:
        return running != nullptr ? Fact::of(running->bytes + said_.bytes.value_or(0)) : Fact();
      case Topic::kUpdated:
        return running != nullptr ? Fact::of(running->is_updated) : Fact();
      case Topic::kLogin:
        return session != nullptr ? Fact::of(session->slot->login.load()) : Fact();
      case Topic::kActive:
        return session == nullptr                    ? Fact()
               : session->active == 0                ? Fact::of(Busy::kNothing)
               : session->active == CKF_FIND_OBJECTS ? Fact::of(Busy::kSearch)
                                                     : Fact::of(Busy::kOperation);
      case Topic::kRunning:
        return session != nullptr ? Fact::of(kinds_in(session->active)) : Fact();
      case Topic::kInFlight:
      case Topic::kPerSecond: {
        const Traffic traffic = said_.is_size_query ? Traffic() : scope_.traffic();
        return Fact::of(topic == Topic::kInFlight ? traffic.in_flight : traffic.per_second);
      }
      default:
        break;
    }
    const DeviceCounters counters(scope_.device.attachment);
    if (const auto* opening = call.as<args::OpenSession>()) {
      const Access access =
          (opening->flags & CKF_RW_SESSION) != 0 ? Access::kReadWrite : Access::kReadOnly;
      return topic == Topic::kSession       ? Fact::of(access)
             : topic == Topic::kSessions    ? Fact::of(counters.sessions(call))
             : topic == Topic::kOwnSessions ? Fact::of(scope_.own_sessions)
                                            : Fact::absent();
    }
    if (const auto* login = call.as<args::Login>(); login != nullptr && topic != Topic::kSession) {
      return topic == Topic::kUser  ? Fact::of(login->user)
             : topic == Topic::kPin ? Fact::of_bytes(login->pin)
             : topic == Topic::kLogins && login->user != CKU_CONTEXT_SPECIFIC
                 ? Fact::of(counters.logins())
                 : Fact::absent();
    }
    return topic == Topic::kSession && session != nullptr ? Fact::of(session->access)
                                                          : Fact::absent();
  }

  [[nodiscard]] Fact of_parameter(CK_MECHANISM_TYPE standard, Topic topic) const {
    const std::optional<ParameterFields> fields = fields_of(standard, said_.parameter);
    return fields ? parameter_fact(standard, *fields, topic) : Fact::absent();
  }

  [[nodiscard]] Fact of_template(const Selector& selector) const {
    if (said_.made.empty()) {
      return Fact::absent();
    }
    return selector.topic == Topic::kAttributeValue
               ? attribute_fact(selector.attribute, said_.attributes)
           : selector.topic == Topic::kRepeated
               ? Fact::of(has_repeats(said_.attributes))
               : of_object(said_.made[said_.half].facts, selector.topic);
  }

  // Unknown for a handle that is not valid, which the token refuses.
  [[nodiscard]] Fact of_stored(CK_OBJECT_HANDLE object, const Selector& selector) const {
    const ObjectFacts* facts = scope_.facts_of(object);
    if (facts == nullptr) {
      return {};
    }
    if (selector.topic != Topic::kAttributeValue) {
      return of_object(*facts, selector.topic);
    }
    const auto& binding = scope_.device.rulebook.profile().behaviour.binding;
    if (binding && selector.attribute == binding->attribute) {
      return Fact::of(facts->bound);
    }
    std::optional<SecretBytes> value = scope_.reader().value(object, selector.attribute);
    return value ? attribute_fact(selector.attribute,
                                  ByteView(values_.emplace_front(std::move(*value))))
                 : Fact::absent();
  }

  [[nodiscard]] Fact of_object(const ObjectFacts& facts, Topic topic) const {
    return fact_of_object(facts, topic, scope_.device.rulebook.profile().behaviour,
                          said_.mechanism);
  }

  CallScope& scope_;
  const Particulars& said_;
  mutable bool is_repeatable_ = true;
  mutable bool asked_lengths_ = false;
  // What the facts about attributes point into.
  mutable std::forward_list<SecretBytes> values_;
};

}  // namespace

Passed CallScope::summary_of(const Particulars& said, bool with_lengths) const {
  const Running* running = with_lengths ? said.running : nullptr;
  return {said.function,
          said.offer,
          said.mechanism,
          said.parameter.size(),
          said.key,
          session->slot->handle_epoch,
          session->active,
          session->slot->login,
          said.is_update,
          running != nullptr && running->is_updated,
          with_lengths ? said.bytes.value_or(0) : 0,
          running != nullptr ? running->bytes : 0};
}

Decision CallScope::decide(const Particulars& first, const Particulars* second) {
  decided_ = {first.offer,   first.mechanism, first.parameter, first.key,
              first.wrapped, first.running,   first.bytes};
  if (first.offer == nullptr || second != nullptr || !first.made.empty()) {
    return decide_afresh(first, second, nullptr);
  }
  LastPassed& last = session->last_passed[first.running != nullptr ? 1 : 0];
  return last.call == summary_of(first, last.has_lengths) ? Decision()
                                                          : decide_afresh(first, second, &last);
}

[[gnu::noinline]] Decision CallScope::decide_afresh(const Particulars& first,
                                                    const Particulars* second, LastPassed* last) {
  LiveCall evidence(*this, first);
  if (second == nullptr) [[likely]] {
    const Passed before = last != nullptr ? summary_of(first, false) : Passed();
    Decision decision = device.rulebook.decide(evidence);
    // Another thread may have logged in, or destroyed a key, in the meantime.
    if (last != nullptr && decision.rule == nullptr && decision.changes.empty() &&
        evidence.is_repeatable() && before == summary_of(first, false)) {
      *last = {summary_of(first, evidence.asked_lengths()), evidence.asked_lengths()};
    }
    return decision;
  }
  const LiveCall other_half(*this, *second);
  evidence.second = &other_half;
  return device.rulebook.decide(evidence);
}

bool CallScope::tolerates(const Particulars& said, Tolerance mistake) {
  return device.rulebook.tolerates(LiveCall(*this, said), mistake);
}

CK_RV CallScope::recoded(CK_RV code) {
  const Particulars said{.function = call.function,
                         .offer = decided_.offer,
                         .mechanism = decided_.mechanism,
                         .parameter = decided_.parameter,
                         .running = decided_.running,
                         .bytes = decided_.bytes,
                         .key = decided_.key,
                         .wrapped = decided_.wrapped};
  return device.rulebook.recoded(LiveCall(*this, said), code);
}

Status CallScope::settle(const Rule& rule) const {
  const Status result = *rule.code;
  DeviceCounters::take_back_request(call);
  const Status status = call.session == CK_INVALID_HANDLE
                            ? result
                            : device.below.handle(call.with(
                                  args::Abort{operations_at_stake(call.arguments), result}));
  if (status == result && !result.ok()) {
    name(rule);
  }
  return status;
}

void CallScope::name(const Rule& rule) const {
  is_ruled = true;
  if (call.refused_by != nullptr) {
    *call.refused_by = text_of(rule);
  }
}

ObjectReader CallScope::reader() const {
  return {device.back_end, call.session, device.rulebook.profile().behaviour.binding.has_value()};
}

const ObjectFacts* CallScope::facts_of(CK_OBJECT_HANDLE object) {
  if (session == nullptr || object == CK_INVALID_HANDLE) {
    return nullptr;
  }
  auto& known = session->known_keys;
  const std::uint64_t epoch = session->slot->handle_epoch;
  if (std::exchange(session->handle_epoch, epoch) != epoch || known.size() > kKnownKeysPerSession) {
    known.clear();
  }
  for (const auto& [handle, facts] : known) {
    if (handle == object) {
      return &facts;
    }
  }
  const std::optional<ObjectFacts> facts = reader().facts(object);
  return facts ? &known.emplace_back(object, *facts).second : nullptr;
}

const Census& CallScope::census() {
  if (!census_) {
    census_ = std::make_unique<Census>(device.back_end, device.attachment.census_turn(),
                                       session->slot->id, session->access == Access::kReadWrite);
  }
  return *census_;
}

// The operations of a batch are not throttled.
Traffic CallScope::traffic() {
  if (!traffic_) {
    traffic_ =
        call.function == Function::C_SubmitBatch ? Traffic() : DeviceCounters::count_request(call);
  }
  return *traffic_;
}

}  // namespace p11emu::rules
