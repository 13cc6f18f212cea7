// The records of calls, and of the algorithms and rules that they name.
#include "emulator/trace/records.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "emulator/trace/record_coding.h"

namespace p11emu {
namespace {

using coding::BodyReader;
using coding::close_record;
using coding::kRecordHead;
using coding::nanoseconds;
using coding::put_number;
using coding::put_text;

// One bit for each field of a call that is not zero.
constexpr std::size_t kMaskBytes = 5;
// A rule's four texts and its call must fit in kMostRecordBytes.
constexpr std::size_t kLongestRuleName = 100;
constexpr std::size_t kLongestRuleText = 450;
// Past this many, the codes of rules start again.
constexpr std::size_t kMostRuleCodes = 255;
constexpr std::uint64_t kLatest = std::uint64_t{1} << 62;

// The bits of the number that may follow a call's fields.
constexpr std::uint64_t kHasKey = 1 << 0;
constexpr std::uint64_t kHasParameter = 1 << 1;
constexpr std::uint64_t kInjected = 1 << 2;
constexpr std::uint64_t kAbort = 1 << 3;
constexpr std::uint64_t kSlept = 1 << 4;
constexpr std::uint64_t kStalled = 1 << 5;

// The fields that are stored otherwise than a TracedCall has them.
struct Coded {
  std::uint64_t pause = 0;
  std::uint64_t duration = 0;
  std::uint64_t rule = 0;
};

// The fields of a call's record in their stored order. They use up the mask's bits, so a new field
// must go after them, with a bit like kStalled. Those of one visit tend to be zero together, and
// are then passed over at once.
template <class Traced, class Visit>
[[gnu::always_inline]] inline void for_each_field(Traced& traced, Coded& coded, Visit&& visit) {
  auto& call = traced.call;
  auto& spent = traced.spent;
  visit(coded.pause, coded.duration, call.function, traced.result, call.session, call.kind,
        call.outcome);
  auto& first = call.operation;
  auto& second = call.second;
  visit(first.role, first.algorithm, first.hash, first.key_bits, first.mechanism);
  visit(second.role, second.algorithm, second.hash, second.key_bits, second.mechanism);
  visit(call.in.size, call.in.offset, call.out.size, call.out.offset, call.extra_in);
  visit(traced.uses, traced.ends);
  visit(traced.slot, traced.object, traced.made[0], traced.made[1], traced.detail);
  visit(spent.requests, spent.driver, spent.host, spent.round_trip, spent.queue, spent.setup,
        spent.bus, spent.engine, traced.late, traced.overrun, coded.rule);
}

struct FieldWriter {
  const std::array<std::uint8_t, 256>& codes;
  std::uint8_t* out;
  std::uint64_t mask = 0;
  std::uint64_t bit = 1;

  template <class Whole>
  static std::uint64_t number_of(Whole whole) {
    return static_cast<std::uint64_t>(whole);
  }
  static std::uint64_t number_of(ByteCount size) {
    return std::min(size, kLongestTracedBuffer).count();
  }
  // The sign goes in the lowest bit.
  static std::uint64_t number_of(Duration time) {
    if (time == Duration::zero()) {
      return 0;
    }
    const std::int64_t whole = nanoseconds(time);
    return whole < 0 ? -2 * whole - 1 : 2 * whole;
  }
  static std::uint64_t number_of(const std::optional<std::uint32_t>& number) {
    return number ? *number + std::uint64_t{1} : 0;
  }
  [[nodiscard]] std::uint64_t number_of(Algorithm algorithm) const {
    return codes[algorithm.index()];
  }
  [[nodiscard]] std::uint64_t number_of(const std::optional<Algorithm>& algorithm) const {
    return algorithm ? number_of(*algorithm) : 0;
  }

  // 0 only if the field is.
  template <class Field>
  [[nodiscard]] std::uint64_t rough_bits(const Field& field) const {
    return number_of(field);
  }
  static std::uint64_t rough_bits(Duration time) { return std::bit_cast<std::uint64_t>(time); }

  [[gnu::always_inline]] void put(std::uint64_t number) {
    if (number != 0) {
      mask |= bit;
      out = put_number(number, out);
    }
    bit <<= 1;
  }

  template <class... Fields>
  [[gnu::always_inline]] void operator()(const Fields&... fields) {
    if ((rough_bits(fields) | ...) == 0) {
      bit <<= sizeof...(fields);
    } else {
      (put(number_of(fields)), ...);
    }
  }
};

[[gnu::always_inline]] inline std::uint8_t* put_fields(RecordType type, const TracedCall& call,
                                                       Coded coded,
                                                       const std::array<std::uint8_t, 256>& codes,
                                                       std::uint8_t* out) {
  FieldWriter fields{codes, out + kRecordHead + kMaskBytes};
  for_each_field(call, coded, fields);
  std::memcpy(out + kRecordHead, &fields.mask, kMaskBytes);
  std::uint8_t* end = fields.out;
  const std::uint64_t extras =
      (call.key.handle != 0 ? kHasKey : 0) | (call.parameter ? kHasParameter : 0) |
      (call.injected ? kInjected : 0) | (call.is_abort ? kAbort : 0) |
      (call.sleeps != 0 ? kSlept : 0) | (call.stalled > Duration::zero() ? kStalled : 0);
  if (extras != 0) {
    end = put_number(extras, end);
    end = call.key.handle != 0 ? put_number(call.key.handle, end) : end;
    for (std::size_t field = 0; call.parameter && field < call.parameter->size(); ++field) {
      end = coding::put_value((*call.parameter)[field], end);
    }
    if (call.sleeps != 0) [[unlikely]] {
      end = put_number(nanoseconds(call.waited), put_number(call.sleeps, end));
    }
    end = (extras & kStalled) != 0 ? put_number(nanoseconds(call.stalled), end) : end;
  }
  return close_record(type, out, end);
}

struct FieldReader {
  const std::array<Algorithm, 256>& algorithms;
  BodyReader body;
  std::uint64_t mask = 0;

  template <class Whole>
  [[gnu::always_inline]] void read(Whole& whole, Whole most = std::numeric_limits<Whole>::max()) {
    whole = static_cast<Whole>(body.number(static_cast<std::uint64_t>(most)));
  }
  void read(Function& function) { read(function, static_cast<Function>(kFunctionNumbers - 1)); }
  void read(CallKind& kind) { read(kind, CallKind::kBatch); }
  void read(Outcome& outcome) { read(outcome, Outcome::kRefused); }
  void read(Role& role) { read(role, Role::kVerify); }
  void read(ByteCount& size) { size = ByteCount(body.number(kLongestTracedBuffer.count())); }
  void read(Duration& time) {
    const std::uint64_t number = body.number();
    const auto half = static_cast<double>(number >> 1);
    time = Duration(number % 2 == 0 ? half : -half - 1);
  }
  void read(std::optional<std::uint32_t>& number) {
    number = static_cast<std::uint32_t>(body.number() - 1);
  }
  void read(Algorithm& algorithm) { algorithm = algorithms[body.number(algorithms.size() - 1)]; }
  void read(std::optional<Algorithm>& algorithm) { read(algorithm.emplace()); }

  template <class... Fields>
  [[gnu::always_inline]] void operator()(Fields&... fields) {
    if (mask % (1U << sizeof...(fields)) == 0) {
      ((fields = {}), ...);
      mask >>= sizeof...(fields);
    } else {
      (((mask & 1) != 0 ? read(fields) : void(fields = {}), mask >>= 1), ...);
    }
  }
};

}  // namespace

[[gnu::always_inline]] inline std::uint8_t* RecordEncoder::put_names(const Call& call,
                                                                     std::uint8_t* out) {
  const auto name = [&](Algorithm algorithm) {
    if (algorithm != Algorithm() && codes_[algorithm.index()] == 0) [[unlikely]] {
      out = put_name(algorithm, out);
    }
  };
  name(call.operation.algorithm);
  name(call.operation.bulk());
  name(call.second.algorithm);
  name(call.second.bulk());
  return out;
}

std::uint8_t* RecordEncoder::put(const Call& batched, std::uint8_t* out) {
  return put_fields(RecordType::kBatched, {.call = batched}, {}, codes_, put_names(batched, out));
}

[[gnu::flatten]] std::uint8_t* RecordEncoder::put(const TracedCall& call, std::uint8_t* out) {
  out = put_names(call.call, out);
  const std::uint64_t rule = call.rule.empty() ? 0 : put_rule(call.rule, out);
  if (const std::uint64_t handle = call.key.handle;
      handle != 0 && (keys_.empty() || keys_[handle % kDescribedKeys] != call.key)) [[unlikely]] {
    out = put_key(call.key, out);
  }
  // Rounding the instants, not their differences, keeps errors from adding up.
  const auto start = std::max<std::uint64_t>(last_end_, nanoseconds(call.start.time_since_epoch()));
  const auto end = std::max<std::uint64_t>(start, nanoseconds(call.end().time_since_epoch()));
  const std::uint64_t pause = start - std::exchange(last_end_, end);
  return put_fields(RecordType::kCall, call, {pause, end - start, rule}, codes_, out);
}

[[gnu::noinline]] std::uint8_t* RecordEncoder::put_name(Algorithm algorithm, std::uint8_t* out) {
  codes_[algorithm.index()] = ++last_code_;
  return close_record(RecordType::kAlgorithm, out,
                      put_text(algorithm.name(), put_number(last_code_, out + kRecordHead)));
}

[[gnu::noinline]] std::uint64_t RecordEncoder::put_rule(const RuleText& rule, std::uint8_t*& out) {
  // A thread's rules are one profile's, in which names are unique.
  const std::size_t hash = std::hash<std::string_view>()(rule.name);
  if (const auto known = std::ranges::find(rules_, hash); known != rules_.end()) {
    return known - rules_.begin() + 1;
  }
  if (rules_.size() == kMostRuleCodes) {
    rules_.clear();
  }
  rules_.push_back(hash);
  std::uint8_t* end = put_number(rules_.size(), out + kRecordHead);
  end = put_text(rule.name, end, kLongestRuleName);
  for (const std::string_view text : {rule.why, rule.instead, rule.source}) {
    end = put_text(text, end, kLongestRuleText);
  }
  out = close_record(RecordType::kRule, out, end);
  return rules_.size();
}

Record take_record(std::span<const std::uint8_t>& bytes) {
  if (bytes.size() < kRecordHead || bytes[0] == 0) {
    throw BadRecord();
  }
  const std::size_t length = bytes[1] | std::size_t{bytes[2]} << 8;
  if (bytes.size() - kRecordHead < length) {
    throw BadRecord();
  }
  const Record record{RecordType{bytes[0]}, bytes.subspan(kRecordHead, length)};
  bytes = bytes.subspan(kRecordHead + length);
  return record;
}

bool CallDecoder::learn_algorithm(const Record& record) {
  BodyReader body(record.body);
  const std::uint64_t code = body.number(algorithms_.size() - 1);
  const std::optional<Algorithm> algorithm = Algorithm::find(body.text());
  algorithms_[code] = algorithm.value_or(Algorithm());
  return algorithm.has_value();
}

void CallDecoder::learn_rule(const Record& record) {
  BodyReader body(record.body);
  const std::uint64_t code = body.number(std::min(rules_.size() + 1, kMostRuleCodes));
  if (code == 0) {
    throw BadRecord();
  }
  rules_.resize(std::max<std::size_t>(rules_.size(), code));
  rules_[code - 1] = {body.text(), body.text(), body.text(), body.text()};
}

void CallDecoder::decode_batched(const Record& record) {
  if (batch_.size() == kMostBatchedOperations) {
    throw BadRecord();
  }
  std::vector<Call> so_far = std::exchange(batch_, {});
  TracedCall operation;
  decode_call(record, operation);
  if (operation.call.kind != CallKind::kSingle) {
    throw BadRecord();
  }
  so_far.push_back(operation.call);
  batch_ = std::move(so_far);
}

[[gnu::flatten]] void CallDecoder::decode_call(const Record& record, TracedCall& call) {
  FieldReader fields{algorithms_, BodyReader(record.body)};
  std::memcpy(&fields.mask, fields.body.take(kMaskBytes).data(), kMaskBytes);
  Coded coded;
  for_each_field(call, coded, fields);
  const auto [pause, duration, rule] = coded;
  if (std::max({pause, duration, last_end_}) > kLatest || rule > rules_.size()) {
    throw BadRecord();
  }
  call.rule = {};
  if (rule != 0) [[unlikely]] {
    const auto& [name, why, instead, source] = rules_[rule - 1];
    call.rule = {name, why, instead, source};
  }
  call.call.thread = thread_;
  call.start = Instant(Duration(static_cast<double>(last_end_ + pause)) + shift_);
  call.duration = Duration(static_cast<double>(duration));
  last_end_ += pause + duration;
  if (!batch_.empty() || !call.batch.empty()) [[unlikely]] {
    call.batch = std::exchange(batch_, {});
  }
  const std::uint64_t extras = fields.body.number_or_zero();
  call.injected = (extras & kInjected) != 0;
  call.is_abort = (extras & kAbort) != 0;
  if ((extras & kHasKey) != 0) {
    const std::uint64_t handle = fields.body.number();
    if (keys_.empty() || keys_[handle % kDescribedKeys].handle != handle) {
      throw BadRecord();
    }
    call.key = keys_[handle % kDescribedKeys];
  } else if (call.key.handle != 0) {
    call.key = {};
  }
  call.parameter.reset();
  if ((extras & kHasParameter) != 0) {
    for (TracedValue& field : call.parameter.emplace()) {
      field = coding::take_value(fields.body);
    }
  }
  call.sleeps = 0;
  call.waited = call.stalled = {};
  if ((extras & kSlept) != 0) [[unlikely]] {
    call.sleeps = static_cast<std::uint32_t>(fields.body.number(UINT32_MAX));
    call.waited = Duration(static_cast<double>(std::min(pause, fields.body.number())));
  }
  if ((extras & kStalled) != 0) [[unlikely]] {
    call.stalled = std::min(Duration(static_cast<double>(pause)) - call.waited,
                            Duration(static_cast<double>(fields.body.number())));
  }
  if (has_details_ || call.has_details()) {
    hand_over_details(call);
  }
}

}  // namespace p11emu
