#include "clients/bench/protocols/workload.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>

#include "clients/bench/protocols/step_reader.h"
#include "common/text/text.h"

namespace p11emu::clients {
namespace {

namespace fs = std::filesystem;
using Value = const TomlValue&;

constexpr std::int64_t kWorkloadFormat = 1;
constexpr std::size_t kMostCases = 256;
constexpr std::size_t kDeepestInclusion = 8;
// Over all cases of a file, and with those of included workloads each time.
constexpr std::size_t kMostSteps = 20'000;
constexpr double kMostRepeats = 1e12;
constexpr std::string_view kPayload = "payload";

struct Shipped {
  std::string_view name;
  std::string_view text;
};

constexpr auto kShipped = std::to_array<Shipped>({
#include "shipped_workloads.inc"
});

struct WorkloadFile {
  std::string name;
  fs::path folder;
  std::string description;
  WorkloadKind kind = WorkloadKind::kPlain;
  Parameters defaults;
  std::vector<TomlValue> steps;
};

void read_keys(Value root, WorkloadFile& file) {
  const auto read_defaults = [&](Value table) {
    for (Value member : table.members()) {
      file.defaults[canonical(member.key())] = member.text_or_number();
    }
  };
  root.check_format(kWorkloadFormat);
  root.read({
      {"format", [](Value /*checked*/) {}},
      {"description", [&](Value v) { file.description = v.text(); }},
      {"kind",
       [&](Value v) {
         file.kind = static_cast<WorkloadKind>(v.choice({"plain", "session", "stream", "part"}));
       }},
      {"parameters", read_defaults},
      {"steps", [&](Value v) { file.steps = v.elements(); }},
  });
  if (file.steps.empty()) {
    throw BadSetting(file.name + ": expected at least one table headed [[steps]]");
  }
  const bool fills_a_link =
      file.kind == WorkloadKind::kSession || file.kind == WorkloadKind::kStream;
  if (fills_a_link && !file.defaults.contains(std::string(kPayload))) {
    throw BadSetting(file.name + ": a session or a stream needs `payload` under [parameters]");
  }
}

std::string why_no_workload(std::string_view name, const fs::path& path) {
  if (name.find_first_of("./") != std::string_view::npos) {
    return fmt::format("there is no workload file {}", in_quotes(path.string()));
  }
  const std::vector<std::string_view> shipped = shipped_workload_names();
  return fmt::format(
      "unknown workload {}; the nearest is {}, and 'p11emu bench protocols --help' lists them all",
      in_quotes(name), nearest_name(name, {shipped.begin(), shipped.end()}));
}

// `referrer` is the key that names it, if one does.
WorkloadFile open_workload(std::string_view name, const fs::path& folder,
                           const TomlValue* referrer) {
  WorkloadFile file;
  if (const auto* shipped = std::ranges::find(kShipped, lower_case(trimmed(name)), &Shipped::name);
      shipped != kShipped.end()) {
    file.name = shipped->name;
    read_keys(TomlValue::parse(shipped->text, file.name), file);
    return file;
  }
  const fs::path path = folder / name;
  if (std::error_code error; name.empty() || (!fs::exists(path, error) && !error)) {
    const std::string problem = why_no_workload(name, path);
    if (referrer != nullptr) {
      referrer->fail(problem);
    }
    throw BadSetting(problem);
  }
  file.name = path.string();
  file.folder = path.parent_path();
  read_keys(TomlValue::read_file(path), file);
  return file;
}

Parameters with_defaults(Parameters given, const Parameters& defaults) {
  given.insert(defaults.begin(), defaults.end());
  return given;
}

// Its lists cannot become cases of the whole, since other parts may have the same parameters.
void check_has_one_case(const WorkloadFile& part, const Parameters& given, Value referrer) {
  for (const auto& [name, list] : part.defaults) {
    if (!given.contains(name) && split(list, ",").size() > 1) {
      referrer.fail(fmt::format("{} has several values for {} ({}): choose under [parameters]",
                                part.name, name, list));
    }
  }
}

class Expander {
 public:
  void add_steps(const WorkloadFile& file, const Parameters& values, std::uint64_t times,
                 std::size_t depth, Workload& workload) {
    for (const auto& [name, unused] : file.defaults) {
      workload.parameter_names.insert(name);
    }
    for (Value table : file.steps) {
      if (++steps_ > kMostSteps) {
        table.fail(fmt::format("expected at most {} steps over all cases", kMostSteps));
      }
      const StepReader reader(table, values);
      for (const auto& [bytes, count] : reader.portions()) {
        if (static_cast<double>(times) * static_cast<double>(count) > kMostRepeats) {
          table.fail(fmt::format("expected at most {:.0f} repeats of a step", kMostRepeats));
        }
        if (const TomlValue* included = reader.included()) {
          Parameters inner = values;
          if (bytes) {
            inner[std::string(kPayload)] = fmt::format("{}B", bytes->count());
          }
          if (depth == kDeepestInclusion) {
            included->fail(fmt::format(
                "expected at most {} levels of workloads; does one include itself?", depth));
          }
          const WorkloadFile part = open_workload(reader.text(*included), file.folder, included);
          check_has_one_case(part, inner, *included);
          add_steps(part, with_defaults(inner, part.defaults), times * count, depth + 1, workload);
        } else {
          gather({reader.step(bytes), times * count}, workload.steps);
        }
      }
    }
  }

 private:
  static void gather(const RepeatedStep& more, std::vector<RepeatedStep>& steps) {
    if (const auto same = std::ranges::find(steps, more.step, &RepeatedStep::step);
        same != steps.end()) {
      same->times += more.times;
    } else {
      steps.push_back(more);
    }
  }

  std::size_t steps_ = 0;
};

struct Case {
  Parameters values;
  std::vector<std::string> labels;
};

std::vector<Case> cases_of(const WorkloadFile& file, const Parameters& lists) {
  std::vector<Case> cases(1);
  for (const auto& [name, list] : lists) {
    const std::vector<std::string> values = split(list, ",");
    if (cases.size() * values.size() > kMostCases) {
      throw BadSetting(fmt::format("{}: expected lists that give at most {} cases, but {} has {}",
                                   file.name, kMostCases, name, in_quotes(list)));
    }
    std::vector<Case> more;
    for (const Case& known : cases) {
      for (const std::string& value : values) {
        Case& next = more.emplace_back(known);
        next.values[name] = value;
        if (values.size() > 1) {
          next.labels.push_back(fmt::format("{}={}", name, value));
        }
      }
    }
    cases = std::move(more);
  }
  return cases;
}

ByteCount payload_of(const WorkloadFile& file, const Parameters& values) {
  const std::string name(kPayload);
  try {
    return file.defaults.contains(name) ? parse_size(values.at(name)) : ByteCount();
  } catch (const BadQuantity& bad) {
    throw BadSetting(fmt::format("{}: {}: {}", file.name, name, bad.what()));
  }
}

std::vector<Workload> expand(const WorkloadFile& file, const Parameters& lists) {
  Expander expander;
  std::vector<Workload> workloads;
  for (const Case& each : cases_of(file, lists)) {
    Workload& workload = workloads.emplace_back(
        Workload{file.name, file.description, file.kind,
                 fmt::format("{}", fmt::join(each.labels, ", ")), payload_of(file, each.values)});
    expander.add_steps(file, each.values, 1, 0, workload);
  }
  return workloads;
}

}  // namespace

std::vector<std::string_view> shipped_workload_names() {
  std::vector<std::string_view> names;
  std::ranges::transform(kShipped, std::back_inserter(names), &Shipped::name);
  return names;
}

std::vector<Workload> load_workload(std::string_view name_or_path, const Parameters& changes) {
  const WorkloadFile file = open_workload(name_or_path, {}, nullptr);
  // A list for a parameter that this workload lacks must not multiply its cases, and only
  // reading it shows which parameters the workloads that it includes have.
  Parameters firsts = with_defaults(changes, file.defaults);
  for (auto& [name, list] : firsts) {
    list = file.defaults.contains(name) ? list : split(list, ",").front();
  }
  std::set<std::string> known;
  for (Workload& each : expand(file, firsts)) {
    known.merge(each.parameter_names);
  }
  Parameters relevant = changes;
  std::erase_if(relevant, [&](const auto& change) { return !known.contains(change.first); });
  return expand(file, with_defaults(relevant, file.defaults));
}

}  // namespace p11emu::clients
