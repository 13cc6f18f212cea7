#include "emulator/config/toml_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <set>
#include <system_error>

#include "common/text/text.h"

namespace p11emu {
namespace {

constexpr std::size_t kLargestFile = std::size_t{256} * 1024;
// toml++ recurses once for each dot in a key, on what may be a small stack of the host's.
constexpr std::ptrdiff_t kMostDots = 4000;

const toml::node& node_of(const std::shared_ptr<const void>& node) {
  return *static_cast<const toml::node*>(node.get());
}

std::string describe(const toml::node& node) {
  if (const auto* text = node.as_string()) {
    return in_quotes(text->get());
  }
  if (const auto* flag = node.as_boolean()) {
    return fmt::to_string(flag->get());
  }
  if (const auto* integer = node.as_integer()) {
    return fmt::to_string(integer->get());
  }
  if (const auto* number = node.as_floating_point()) {
    return fmt::to_string(number->get());
  }
  return node.is_table() ? "a table" : node.is_array() ? "an array" : "a date";
}

std::string_view line_of(std::string_view text, std::size_t number) {
  for (; number > 1; --number) {
    text.remove_prefix(text.find('\n') + 1);
  }
  return trimmed(text.substr(0, text.find('\n')));
}

}  // namespace

std::string canonical(std::string_view name) {
  std::string result = lower_case(trimmed(name));
  std::ranges::replace(result, '-', '_');
  return result;
}

TomlValue TomlValue::read_file(const std::filesystem::path& path) {
  std::string text(kLargestFile + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) {
    throw BadSetting(fmt::format("{}: cannot be read: {}", path.string(),
                                 std::generic_category().message(errno)));
  }
  text.resize(file.gcount());
  return parse(text, path.string());
}

TomlValue TomlValue::parse(std::string_view text, const std::string& file_name) {
  if (text.size() > kLargestFile || std::ranges::count(text, '.') > kMostDots) {
    throw BadSetting(fmt::format("{}: expected a TOML file of at most {} and {} dots", file_name,
                                 to_text(ByteCount(kLargestFile)), kMostDots));
  }
  if (text.find('\0') != std::string_view::npos) {
    throw BadSetting(fmt::format(
        "{}: expected UTF-8 text, found zero bytes; if it is UTF-16, save it as UTF-8", file_name));
  }
  try {
    TomlValue root;
    root.node_ = std::shared_ptr<const toml::node>(
        std::make_shared<toml::table>(toml::parse(text, file_name)));
    root.fingerprint_ = std::hash<std::string_view>()(text);
    return root;
  } catch (const toml::parse_error& error) {
    const std::size_t line = error.source().begin.line;
    throw BadSetting(fmt::format("{}:{}: not valid TOML at {}: {}", file_name, line,
                                 in_quotes(line_of(text, line)), error.description()));
  }
}

bool TomlValue::is_table() const { return node_of(node_).is_table(); }

bool TomlValue::is_array() const { return node_of(node_).is_array(); }

bool TomlValue::is_text() const { return node_of(node_).is_string(); }

bool TomlValue::is_integer() const { return node_of(node_).is_integer(); }

std::string TomlValue::where() const {
  const toml::source_region& source = node_of(node_).source();
  return on_one_line(
      fmt::format("{}:{}: {}", source.path ? *source.path : "", source.begin.line, dotted_key_));
}

void TomlValue::fail(std::string_view problem) const {
  throw BadSetting(fmt::format("{}: {}", where(), problem));
}

void TomlValue::expected(std::string_view what) const {
  fail(fmt::format("expected {}, found {}", what, describe(node_of(node_))));
}

std::string TomlValue::text() const {
  if (!node_of(node_).is_string()) {
    expected("text in quotes");
  }
  return node_of(node_).as_string()->get();
}

std::string TomlValue::text_or_number() const {
  return node_of(node_).is_number() ? describe(node_of(node_)) : text();
}

bool TomlValue::flag() const {
  if (!node_of(node_).is_boolean()) {
    expected("true or false, without quotes");
  }
  return node_of(node_).as_boolean()->get();
}

std::int64_t TomlValue::integer(std::int64_t least, std::int64_t most) const {
  const auto* value = node_of(node_).as_integer();
  if (value == nullptr || value->get() < least || value->get() > most) {
    expected(most == INT64_MAX ? fmt::format("a whole number of {} or more", least)
                               : fmt::format("a whole number from {} to {}", least, most));
  }
  return value->get();
}

double TomlValue::number(double least, double most) const {
  const std::optional<double> value = node_of(node_).value<double>();
  if (!value || !(*value >= least && *value <= most)) {
    expected(fmt::format("a number from {} to {}", least, most));
  }
  return *value;
}

std::size_t TomlValue::choice(std::initializer_list<std::string_view> names) const {
  const std::string given = canonical(node_of(node_).value_or(std::string_view()));
  const auto* found = std::ranges::find(names, given, canonical);
  if (found == names.end()) {
    expected(fmt::format("one of \"{}\"", fmt::join(names, "\", \"")));
  }
  return found - names.begin();
}

std::vector<TomlValue> TomlValue::members() const {
  if (!is_table()) {
    expected("a table");
  }
  std::vector<std::pair<std::string_view, const toml::node*>> in_order;
  in_order.reserve(node_of(node_).as_table()->size());
  for (const auto& [key, value] : *node_of(node_).as_table()) {
    in_order.emplace_back(key.str(), &value);
  }
  std::ranges::sort(in_order, std::less<>(),
                    [](const auto& each) { return each.second->source().begin; });
  std::vector<TomlValue> members(in_order.size());
  std::set<std::string> seen;
  for (auto member = members.begin(); const auto& [key, value] : in_order) {
    member->node_ = {node_, value};
    member->key_ = key;
    member->dotted_key_.reserve(dotted_key_.size() + 1 + key.size());
    member->dotted_key_.append(dotted_key_).append(dotted_key_.empty() ? "" : ".").append(key);
    if (members.size() > 1 && !seen.insert(canonical(key)).second) {
      member->fail("given twice, in two spellings");
    }
    ++member;
  }
  return members;
}

std::vector<TomlValue> TomlValue::elements() const {
  const toml::array* array = node_of(node_).as_array();
  if (array == nullptr) {
    expected(fmt::format("tables headed [[{}]]", dotted_key_));
  }
  std::vector<TomlValue> elements;
  elements.reserve(array->size());
  for (const toml::node& element : *array) {
    elements.emplace_back(*this).node_ = {node_, &element};
  }
  return elements;
}

void TomlValue::read(std::initializer_list<Reader> readers) const {
  std::vector<std::string_view> known;
  std::ranges::transform(readers, std::back_inserter(known), &Reader::first);
  const std::vector<TomlValue> given = members();
  std::vector<std::string> keys;
  for (const TomlValue& member : given) {
    if (std::ranges::find(known, keys.emplace_back(canonical(member.key_))) == known.end()) {
      // A few keys are quicker to read here than to look up.
      constexpr std::size_t kMostListed = 8;
      member.fail(known.size() <= kMostListed
                      ? fmt::format("unknown key; expected one of {}", fmt::join(known, ", "))
                      : "unknown key; the nearest is " +
                            nearest_name(keys.back(), {known.begin(), known.end()}));
    }
  }
  for (const auto& [key, read_member] : readers) {
    if (const auto found = std::ranges::find(keys, key); found != keys.end()) {
      read_member(given[found - keys.begin()]);
    }
  }
}

void TomlValue::check_format(std::int64_t newest) const {
  for (const TomlValue& member : members()) {
    if (canonical(member.key_) == "format" && member.integer(1, INT64_MAX) > newest) {
      member.fail(
          fmt::format("this file is for a newer p11emu; this one reads up to format {}", newest));
    }
  }
}

}  // namespace p11emu
