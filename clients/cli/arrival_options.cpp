#include "clients/cli/arrival_options.h"

#include <fmt/core.h>

#include "clients/cli/option_values.h"
#include "common/text/quantity.h"
#include "common/text/text.h"

namespace p11emu::clients {
namespace {

constexpr Duration kShortestInterval = std::chrono::nanoseconds(1);

Spacing parse_spacing(const std::string& text) {
  const std::string name = lower_case(trimmed(text));
  if (name != "poisson" && name != "even") {
    throw UsageError(fmt::format("expected poisson or even, found {}", in_quotes(text)));
  }
  return name == "even" ? Spacing::kEven : Spacing::kPoisson;
}

}  // namespace

Duration parse_arrival_rate(const std::string& text) {
  if (plain_number(split(text, "/").front()) == 0) {
    throw UsageError(R"(a rate of zero is no load: expected one above zero, such as "300/s")");
  }
  const Duration interval = parse_rate_as_interval(text);
  if (interval < kShortestInterval) {
    throw UsageError(fmt::format("expected at most 1000000000/s, found {}", in_quotes(text)));
  }
  return interval;
}

std::vector<Option> arrival_options(Arrivals& arrivals) {
  using Text = const std::string&;
  return {{"--arrivals", "poisson|even",
           "Whether requests arrive at random, as from many users, or evenly spaced (default: "
           "poisson, at random)",
           [&arrivals](Text name) { arrivals.spacing = parse_spacing(name); }},
          {"--burst", "N",
           "Requests arrive in groups of this size, at the same rate in all (default: 1)",
           [&arrivals](Text count) {
             arrivals.burst = static_cast<std::uint32_t>(parse_count(count, 1, kLargestBurst));
           }}};
}

std::vector<Fact> arrival_facts(const Arrivals& arrivals) {
  return {{{"arrivals", "Arrivals"}, arrivals.spacing == Spacing::kEven ? "even" : "poisson"},
          {{"burst", arrivals.burst > 1 ? "In bursts of" : ""}, std::uint64_t{arrivals.burst}}};
}

}  // namespace p11emu::clients
