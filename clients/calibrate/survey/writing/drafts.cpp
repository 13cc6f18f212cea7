#include "clients/calibrate/survey/writing/drafts.h"

#include <algorithm>
#include <optional>
#include <set>

namespace p11emu::clients::survey {
namespace {

using Effect = Finding::Effect;

// A rule has room for 64.
constexpr std::size_t kMostSelectors = 56;

// A test that asks only that the template has an attribute becomes one that can list several.
Test as_list(const Test& test) {
  const Feature& feature = test.feature;
  const auto present =
      feature.aspect == Aspect::kGiven ? std::set<std::uint64_t>{1} : std::set<std::uint64_t>{0, 1};
  const bool is_presence = feature.subject == Subject::kMade &&
                           feature.topic == Topic::kAttributeValue &&
                           feature.aspect != Aspect::kLength && test.kind == Test::Kind::kOneOf &&
                           test.values == present;
  return is_presence ? Test{of_made(Topic::kAttributeType), Test::Kind::kOneOf, {feature.attribute}}
                     : test;
}

bool can_make(Function function, CK_OBJECT_CLASS of_class) {
  const bool is_half = of_class == CKO_PUBLIC_KEY || of_class == CKO_PRIVATE_KEY;
  return function == Function::C_CreateObject ||
         (function == Function::C_GenerateKeyPair ? is_half : of_class == CKO_SECRET_KEY);
}

// Attributes read best as one list for each class.
std::vector<Tests> by_class(const Tests& tests, bool is_about_attributes) {
  if (!is_about_attributes || tests.size() < 2 || tests[1].feature.topic != Topic::kClass) {
    return {tests};
  }
  std::vector<Tests> each;
  for (const std::uint64_t of_class : tests[1].values) {
    Tests narrow = tests;
    narrow[1].values = {of_class};
    std::erase_if(narrow[0].values, [&](std::uint64_t function) {
      return tests[1].feature.subject == Subject::kMade &&
             !can_make(static_cast<Function>(function), of_class);
    });
    if (!narrow[0].values.empty()) {
      each.push_back(narrow);
    }
  }
  return each;
}

// If they differ only in the values of one list, `into` takes those of `other`.
bool join_lists(Tests& into, const Tests& other, std::optional<Topic> only) {
  if (into.size() != other.size()) {
    return false;
  }
  const auto [ours, theirs] = std::ranges::mismatch(into, other);
  if (ours == into.end()) {
    return true;
  }
  if (ours->feature != theirs->feature || ours->kind != Test::Kind::kOneOf ||
      theirs->kind != Test::Kind::kOneOf ||
      ours->feature.topic != only.value_or(ours->feature.topic) ||
      !std::equal(ours + 1, into.end(), theirs + 1)) {
    return false;
  }
  ours->values.insert(theirs->values.begin(), theirs->values.end());
  return true;
}

// Each draft joins the first earlier one that `join` takes it into.
template <class Join>
std::vector<Draft> joined(const std::vector<Draft>& drafts, Join join) {
  std::vector<Draft> fewer;
  for (const Draft& draft : drafts) {
    if (std::ranges::none_of(fewer, [&](Draft& earlier) {
          return earlier.is_like(draft) && join(earlier, draft);
        })) {
      fewer.push_back(draft);
    }
  }
  return fewer;
}

}  // namespace

std::vector<Draft> drafts_of(const std::vector<Finding>& findings) {
  std::vector<Draft> drafts;
  for (const Finding& finding : findings) {
    Tests tests = finding.scope.context;
    if (finding.scope.cause) {
      tests.push_back(as_list(*finding.scope.cause));
    }
    const bool is_about_attributes =
        finding.effect == Effect::kRemove || tests.back().feature.topic == Topic::kAttributeType;
    for (const Tests& each : by_class(tests, is_about_attributes)) {
      Draft& draft = drafts.emplace_back(Draft{wording_of(finding), finding, {each}, {}});
      if (finding.effect >= Effect::kForce) {
        draft.attributes[finding.attribute] = finding.value;
      }
    }
  }
  drafts = joined(drafts, [](Draft& into, const Draft& other) {
    if (into.finding.effect < Effect::kForce || into.alternatives != other.alternatives) {
      return into.attributes == other.attributes &&
             join_lists(into.alternatives[0], other.alternatives[0], Topic::kAttributeType);
    }
    into.attributes.insert(other.attributes.begin(), other.attributes.end());
    return true;
  });
  drafts = joined(drafts, [](Draft& into, const Draft& other) {
    return into.attributes == other.attributes &&
           join_lists(into.alternatives[0], other.alternatives[0], std::nullopt);
  });
  drafts = joined(drafts, [](Draft& into, const Draft& other) {
    const bool fits = into.attributes == other.attributes &&
                      into.selectors() + other.selectors() <= kMostSelectors;
    if (fits) {
      into.alternatives.push_back(other.alternatives[0]);
    }
    return fits;
  });
  std::ranges::stable_sort(drafts, {}, &Draft::place);
  return drafts;
}

}  // namespace p11emu::clients::survey
