#include <algorithm>
#include <iterator>
#include <memory>

#include "clients/cli/arrival_options.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/option_values.h"
#include "clients/sizing/size_plots.h"
#include "clients/sizing/size_report.h"
#include "clients/sizing/size_wording.h"
#include "common/text/quantity.h"
#include "emulator/config/settings.h"
#include "emulator/config/toml_reader.h"

namespace p11emu::clients {
namespace {

constexpr std::uint64_t kFewestSimulated = 1000;
constexpr std::uint64_t kMostSimulated = 1'000'000'000;

struct SizeRequest : SizeQuestion {
  std::vector<std::string> profiles;
  std::vector<Override> overrides;
  OneOperation operation;
  std::optional<std::string> workload;
  Parameters parameters;
  std::optional<std::string> trace;
  std::vector<Replacement> replacements;
};

RequestWork work_to_size(const SizeRequest& request) {
  const OneOperation& operation = request.operation;
  const std::array given = {operation.algorithm.has_value(), request.workload.has_value(),
                            request.trace.has_value()};
  if (std::ranges::count(given, true) != 1) {
    throw UsageError("say what a request does with one of --algorithm, --workload and --trace");
  }
  if (!operation.algorithm && (operation.bytes || operation.key_bits != 0)) {
    throw UsageError("--bytes and --key-bits go with --algorithm");
  }
  if (!request.workload && !request.parameters.empty()) {
    throw UsageError("--parameter goes with --workload");
  }
  if (!request.trace && !request.replacements.empty()) {
    throw UsageError("--replace goes with --trace");
  }
  return operation.algorithm ? work_of_operation(operation)
         : request.workload  ? work_of_workload(*request.workload, request.parameters)
                             : work_of_trace(*request.trace, request.replacements);
}

std::vector<Profile> profiles_to_size(const SizeRequest& request) {
  std::vector<std::string> names = request.profiles;
  if (names.empty()) {
    names = {read_settings().profile.name};
  }
  std::vector<Profile> profiles;
  for (const std::string& name : names) {
    // A mistake in the profile is the file's, and any other the command line's.
    if (!load_profile(name).has_device()) {
      throw UsageError("--profile is required: name a device from 'p11emu profiles'");
    }
    try {
      profiles.push_back(load_profile(name, {}, request.overrides));
    } catch (const BadSetting& bad) {
      throw UsageError(bad.what());
    }
  }
  return profiles;
}

int run_sizing(const SizeRequest& request, const Output& output) {
  const std::vector<Profile> profiles = profiles_to_size(request);
  const RequestWork work = work_to_size(request);
  std::vector<Sizing> sizings;
  sizings.reserve(profiles.size());
  for (const Profile& profile : profiles) {
    sizings.push_back(size_device(request, work, profile));
  }
  const Sizing& first = sizings.front();
  if (sizings.size() == 1 && first.work.obstacle) {
    throw std::runtime_error(*first.work.obstacle);
  }
  Report report = size_report(request, work, sizings);
  if (output.writes_html()) {
    report.plots = size_plots(request, sizings);
  }
  output.write(report);
  if (std::ranges::all_of(sizings, [&](const Sizing& each) {
        return each.work.obstacle || (request.p99 && !each.units);
      })) {
    throw std::runtime_error(sizings.size() == 1 ? why_no_units(first)
                                                 : "none of these devices has an answer");
  }
  return kExitSuccess;
}

std::vector<Option> size_options(SizeRequest& request) {
  using Text = const std::string&;
  const auto places = [](Text count) {
    return static_cast<std::uint32_t>(parse_count(count, 1, kMostWorkers));
  };
  std::vector<Option> options = {
      {"--profile", "NAMES",
       "The devices: shipped profiles or TOML files, with commas (default: P11EMU_PROFILE)",
       [&](Text list) { add_profiles(request.profiles, list); }, /*required=*/false,
       /*repeats=*/true},
      {"--rate", "RATE", "How many requests arrive, such as 300/s",
       [&](Text rate) { request.arrivals.interval = parse_arrival_rate(rate); }, /*required=*/true},
      {"--p99", "TIME", "Find the fewest units that answer 99% of the requests within this time",
       [&](Text time) { request.p99 = parse_lasting(time); }}};
  std::ranges::move(request.operation.options(/*is_required=*/false), std::back_inserter(options));
  options.insert(
      options.end(),
      {{"--workload", "NAME",
        "Each request does this shipped workload or TOML file, in place of --algorithm",
        store_in(request.workload)},
       {"--parameter", "NAME=VALUE", "Change a parameter of the workload, such as payload=4KiB",
        [&](Text text) {
          const Override change = parse_override(text);
          request.parameters[canonical(change.key)] = change.value;
        },
        /*required=*/false, /*repeats=*/true},
       {"--trace", "FILE",
        "The requests are the mix of operations in this trace, in place of --algorithm",
        store_in(request.trace)},
       replace_option(request.replacements),
       {"--workers", "N",
        "How many threads your service has; each serves one request at a time (default: 1024)",
        [&, places](Text count) { request.workers = places(count); }},
       {"--sessions", "N", "How many sessions the workers share (default: one for each)",
        [&, places](Text count) { request.sessions = places(count); }},
       {"--own-time", "TIME",
        "How long a worker spends on a request before it needs a session (default: none)",
        [&](Text time) { request.own_time = parse_duration(time); }}});
  std::ranges::move(arrival_options(request.arrivals), std::back_inserter(options));
  options.insert(
      options.end(),
      {{"--set", "KEY=VALUE", "Change a key of each profile, such as cluster.units=4",
        [&](Text change) { request.overrides.push_back(parse_override(change)); },
        /*required=*/false, /*repeats=*/true},
       {"--requests", "N", "How many requests to simulate (default: until the p99 is known to 1%)",
        [&](Text count) {
          request.requests = parse_count(count, kFewestSimulated, kMostSimulated);
        }}});
  return options;
}

}  // namespace

Command size_command() {
  const auto request = std::make_shared<SizeRequest>();
  return {.name = "size",
          .summary = "Find how many devices a load takes, and how long its requests wait",
          .example =
              "p11emu size --profile aws-cloudhsm --algorithm ecdsa-sign --rate 300/s "
              "--workers 20 --p99 50ms",
          .options = size_options(*request),
          .takes_html = true,
          .run = [request](const Output& output) { return run_sizing(*request, output); }};
}

}  // namespace p11emu::clients
