#include "emulator/rules/evidence.h"

#include <algorithm>
#include <bitset>
#include <string_view>
#include <tuple>

#include "common/cryptoki/bytes.h"

namespace p11emu::rules {
namespace {

// Empty where a check does not apply, as to an attribute that is absent: `not` cannot make that
// true.
using Answer = std::optional<Truth>;

bool holds_number(const Check& check, std::uint64_t number) {
  const std::vector<std::uint64_t>& numbers = check.numbers;
  return check.kind == Check::Kind::kOneOf
             ? std::ranges::binary_search(numbers, number)
             : number >= numbers[0] && number <= numbers[1] &&
                   (numbers[2] == 1 || (number - numbers[0]) % numbers[2] == 0);
}

std::uint64_t big_endian_value(ByteView bytes) {
  std::uint64_t value = 0;
  for (const std::uint8_t byte : bytes) {
    if (value >> 56 != 0) {
      return UINT64_MAX;
    }
    value = value << 8 | byte;
  }
  return value;
}

// "a-c_" gives a, b, c and _.
std::bitset<256> bytes_in_ranges(std::string_view ranges) {
  std::bitset<256> set;
  for (std::size_t at = 0; at < ranges.size(); ++at) {
    const unsigned first = static_cast<std::uint8_t>(ranges[at]);
    at += at + 2 < ranges.size() && ranges[at + 1] == '-' ? 2 : 0;
    for (unsigned each = first; each <= static_cast<std::uint8_t>(ranges[at]); ++each) {
      set.set(each);
    }
  }
  return set;
}

// Takes a character, a `?` or a set off the front of `pattern`, and gives the bytes that fit it.
std::bitset<256> take_set(std::string_view& pattern) {
  const bool negated = pattern.starts_with("[!");
  const std::size_t first = negated ? 2 : 1;
  const std::size_t close =
      pattern.starts_with('[') ? pattern.find(']', first + 1) : std::string_view::npos;
  std::bitset<256> set;
  if (close == std::string_view::npos) {
    const auto wanted = static_cast<std::uint8_t>(pattern.front());
    pattern.remove_prefix(1);
    return wanted == '?' ? set.set() : set.set(wanted);
  }
  set = bytes_in_ranges(pattern.substr(first, close - first));
  pattern.remove_prefix(close + 1);
  return negated ? ~set : set;
}

// Not fnmatch, since ids hold zero bytes and the host's locale must not matter. `fits` says whether
// the byte at a place is in a set.
template <class Fits>
bool fits_pattern(std::size_t length, std::string_view pattern, Fits fits) {
  // The pattern after its last `*` so far, and the place that this was last tried on.
  std::optional<std::pair<std::string_view, std::size_t>> retry;
  for (std::size_t place = 0; place < length;) {
    if (pattern.starts_with('*')) {
      pattern.remove_prefix(1);
      retry = {pattern, place};
    } else if (!pattern.empty() && fits(place, take_set(pattern))) {
      ++place;
    } else if (retry) {
      ++retry->second;
      std::tie(pattern, place) = *retry;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

bool holds_bytes(const Check& check, ByteView bytes) {
  const std::string_view text = text_of_bytes(bytes);
  switch (check.kind) {
    case Check::Kind::kBytes:
      return text == check.text;
    case Check::Kind::kCharacters:
      return std::ranges::all_of(
          bytes, [set = bytes_in_ranges(check.text)](std::uint8_t byte) { return set[byte]; });
    case Check::Kind::kZeros:
      return text.find_first_not_of('\0') == std::string_view::npos;
    case Check::Kind::kPattern:
      return fits_pattern(
          bytes.size(), check.text,
          [&](std::size_t place, const std::bitset<256>& set) { return set[bytes[place]]; });
    default:
      return holds_number(check, big_endian_value(bytes));
  }
}

Truth has_only(const Shape& shape, const std::bitset<256>& allowed) {
  Truth truth = Truth::kYes;
  for (std::size_t index = 0; index < kCharacterClasses; ++index) {
    if (const auto kind = static_cast<Characters>(index); shape.has(kind)) {
      const std::bitset<256> common = bytes_in(kind) & allowed;
      truth = std::min(truth, common.none()              ? Truth::kNo
                              : common == bytes_in(kind) ? Truth::kYes
                                                         : Truth::kUnknown);
    }
  }
  return truth;
}

Truth shape_fits_pattern(const Fact& fact, std::string_view pattern) {
  // Each place is tried, and a damaged trace may give any length.
  constexpr std::uint64_t kLongestTried = 1024;
  if (fact.number > kLongestTried) {
    return Truth::kUnknown;
  }
  std::bitset<256> later;
  for (std::size_t index = 0; index < kCharacterClasses; ++index) {
    if (const auto kind = static_cast<Characters>(index); fact.shape.has(kind)) {
      later |= bytes_in(kind);
    }
  }
  const auto fits = [&](bool surely) {
    return fits_pattern(fact.number, pattern, [&](std::size_t place, const std::bitset<256>& set) {
      const std::bitset<256>& possible = place == 0 ? bytes_in(fact.shape.first) : later;
      return surely ? (possible & ~set).none() : (possible & set).any();
    });
  };
  return fits(true) ? Truth::kYes : fits(false) ? Truth::kUnknown : Truth::kNo;
}

// For bytes that are not there to be read.
Truth holds_shape(const Check& check, const Fact& fact) {
  const Shape& shape = fact.shape;
  if (check.kind == Check::Kind::kBytes && check.text.size() != fact.number) {
    return Truth::kNo;
  }
  if (shape.classes == 0) {
    return Truth::kUnknown;
  }
  const Truth is_zero = has_only(shape, bytes_in(Characters::kZero));
  switch (check.kind) {
    case Check::Kind::kBytes: {
      const Shape wanted = shape_of(bytes_of_text(check.text));
      return wanted.classes != shape.classes || wanted.first != shape.first
                 ? Truth::kNo
                 : std::max(is_zero, Truth::kUnknown);
    }
    case Check::Kind::kCharacters:
      return has_only(shape, bytes_in_ranges(check.text));
    case Check::Kind::kZeros:
      return is_zero;
    case Check::Kind::kPattern:
      return shape_fits_pattern(fact, check.text);
    default:
      return is_zero == Truth::kYes ? truth_of(holds_number(check, 0)) : Truth::kUnknown;
  }
}

Truth holds_between(const Check& check, const Fact& fact) {
  const std::vector<std::uint64_t>& numbers = check.numbers;
  if (check.kind != Check::Kind::kRange) {
    const auto next = std::ranges::lower_bound(numbers, fact.number);
    return next != numbers.end() && *next <= fact.most ? Truth::kUnknown : Truth::kNo;
  }
  return fact.most < numbers[0] || fact.number > numbers[1] ? Truth::kNo
         : numbers[2] == 1 && fact.number >= numbers[0] && fact.most <= numbers[1]
             ? Truth::kYes
             : Truth::kUnknown;
}

Answer are_equal(const Fact& one, const Fact& other) {
  using enum Fact::Form;
  if (other.form == kAbsent) {
    return std::nullopt;
  }
  if (other.form == kUnknown || one.form == kBetween || other.form == kBetween) {
    return Truth::kUnknown;
  }
  if (one.is_number() != other.is_number() || one.number != other.number) {
    return Truth::kNo;
  }
  if (one.form == kLength || other.form == kLength) {
    return one.shape.name != 0 && other.shape.name != 0
               ? truth_of(one.shape.name == other.shape.name)
               : Truth::kUnknown;
  }
  return truth_of(one.is_number() || std::ranges::equal(one.bytes(), other.bytes()));
}

class Checker {
 public:
  Checker(const Selector& selector, const Evidence& evidence)
      : selector_(selector), evidence_(evidence) {}

  [[nodiscard]] Answer answer(const Check& check, const Fact& fact) const {
    switch (check.kind) {
      case Check::Kind::kAll:
        return combine(check.parts, fact, Truth::kNo);
      case Check::Kind::kAny:
        return combine(check.parts, fact, Truth::kYes);
      case Check::Kind::kNot: {
        const Answer inner = answer(check.parts.front(), fact);
        return inner ? Answer(opposite(*inner)) : std::nullopt;
      }
      case Check::Kind::kGiven:
        return truth_of(fact.form != Fact::Form::kAbsent);
      default:
        return fact.form == Fact::Form::kAbsent ? std::nullopt : answer_for_value(check, fact);
    }
  }

 private:
  // One part that gives `decisive` settles it.
  [[nodiscard]] Answer combine(const std::vector<Check>& parts, const Fact& fact,
                               Truth decisive) const {
    Answer result = truth_of(decisive == Truth::kNo);
    for (const Check& part : parts) {
      const Answer each = answer(part, fact);
      if (each == decisive) {
        return each;
      }
      if (each == Truth::kUnknown || (!each && result != Truth::kUnknown)) {
        result = each;
      }
    }
    return result;
  }

  [[nodiscard]] Answer answer_for_value(const Check& check, const Fact& fact) const {
    switch (check.kind) {
      case Check::Kind::kSameAs:
        return are_equal(fact, evidence_.fact(check.other));
      case Check::Kind::kTakenInClass:
      case Check::Kind::kTakenInToken:
        return evidence_.is_taken(selector_.attribute, check.kind == Check::Kind::kTakenInClass);
      case Check::Kind::kLength:
        return fact.is_number() || fact.form == Fact::Form::kBetween
                   ? std::nullopt
                   : answer(check.parts.front(), Fact::of(fact.number));
      default:
        if (fact.is_number()) {
          return truth_of(!check.numbers.empty() && holds_number(check, fact.number));
        }
        return fact.form == Fact::Form::kLength    ? holds_shape(check, fact)
               : fact.form == Fact::Form::kBetween ? holds_between(check, fact)
                                                   : truth_of(holds_bytes(check, fact.bytes()));
    }
  }

  const Selector& selector_;
  const Evidence& evidence_;
};

void add_edges(const Check& check, std::vector<std::uint64_t>& edges) {
  constexpr std::uint64_t kStepsTried = 64;
  for (const std::uint64_t number : check.numbers) {
    edges.insert(edges.end(), {number, number - 1, number + 1});
  }
  if (check.kind == Check::Kind::kBytes) {
    edges.insert(edges.end(), {check.text.size(), check.text.size() + 1});
  }
  if (check.kind == Check::Kind::kRange && check.numbers[2] > 1) {
    const std::uint64_t step = check.numbers[2];
    const std::uint64_t steps = (check.numbers[1] - check.numbers[0]) / step;
    for (std::uint64_t index = 0; index <= std::min(steps, kStepsTried); ++index) {
      edges.insert(edges.end(),
                   {check.numbers[0] + index * step, check.numbers[0] + (steps - index) * step});
    }
  }
  for (const Check& part : check.parts) {
    add_edges(part, edges);
  }
}

}  // namespace

Truth passes(const Check& check, const Fact& fact, const Selector& selector,
             const Evidence& evidence) {
  if (fact.is_number() && !check.numbers.empty()) [[likely]] {
    return truth_of(holds_number(check, fact.number));
  }
  return fact.form == Fact::Form::kUnknown
             ? Truth::kUnknown
             : Checker(selector, evidence).answer(check, fact).value_or(Truth::kNo);
}

bool passes(const Check& check, std::uint64_t number) {
  return passes(check, Fact::of(number), {}, Evidence(Function{})) == Truth::kYes;
}

std::vector<std::uint64_t> edges_of(const Check& check) {
  std::vector<std::uint64_t> edges;
  add_edges(check, edges);
  edges.insert(edges.end(), {0, 1, UINT64_MAX});
  return edges;
}

}  // namespace p11emu::rules
