#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include "clients/cli/commands/commands.h"
#include "clients/cli/option_values.h"
#include "clients/traces/predict/pacing_notes.h"
#include "clients/traces/predict/prediction.h"
#include "common/text/quantity.h"
#include "emulator/config/profile_reader.h"
#include "emulator/config/settings.h"

namespace p11emu::clients {
namespace {

constexpr std::uint64_t kMostKnownClients = 1'000'000;
constexpr std::uint64_t kMostKnownCores = 4096;

struct PredictRequest : WhatIf {
  std::string trace;
  std::optional<std::string> baseline;
  std::optional<std::filesystem::path> token_dir;
};

int run_prediction(PredictRequest& request, const Output& output) {
  if (KnownLoad& load = request.load; load.clients) {
    if (load.waits.value_or(Pacing::Waits::kEndAfterAnswers) != Pacing::Waits::kEndAfterAnswers) {
      throw UsageError(
          "--clients says that requests follow their answers, so leave --arrivals out");
    }
    load.waits = Pacing::Waits::kEndAfterAnswers;
  }
  if (request.profiles.empty()) {
    const Profile usual = read_settings().profile;
    if (!usual.has_device()) {
      throw UsageError("--profile is required: name a device from 'p11emu profiles'");
    }
    request.profiles = {usual.name};
  }
  Recording recording = open_recording(request.trace, request.token_dir);
  replace_keys(recording, request.replacements);
  // The question is what the new keys change. A pipe cannot be read twice.
  if (!request.replacements.empty() && !request.baseline &&
      std::filesystem::is_regular_file(request.trace)) {
    request.baseline = request.trace;
  }
  std::optional<Recording> baseline;
  if (request.baseline) {
    baseline = open_recording(*request.baseline, request.token_dir);
  }
  const Forecast forecast = predict(recording, baseline, request);
  output.write(forecast.report);
  if (forecast.failure) {
    throw std::runtime_error(*forecast.failure);
  }
  return kExitSuccess;
}

}  // namespace

Command predict_command() {
  using Text = const std::string&;
  const auto request = std::make_shared<PredictRequest>();
  return {
      .name = "predict",
      .summary = "Replay a trace on other devices, rank them, and advise what to change",
      .example = "p11emu predict --trace app.trace --profile pci-3des,usb-token",
      .options =
          {{"--trace", "FILE",
            "A trace from 'p11emu run --trace' or P11EMU_TRACE, a log of pkcs11-spy, or - for "
            "standard input",
            store_in(request->trace), /*required=*/true},
           {"--token-dir", "FOLDER", "Read only the calls of processes that used this token folder",
            store_in(request->token_dir)},
           {"--profile", "NAMES",
            "The devices: shipped profiles or TOML files, with commas (default: P11EMU_PROFILE)",
            [request](Text list) { add_profiles(request->profiles, list); },
            /*required=*/false, /*repeats=*/true},
           {"--max-time", "TIME",
            "Exit with status 1 unless the calls take at most this long in all, on each device",
            [request](Text time) { request->limits.time = parse_lasting(time); }},
           {"--max-p99", "TIME", "Exit with status 1 unless each operation's p99 is at most this",
            [request](Text time) { request->limits.p99 = parse_lasting(time); }},
           {"--baseline", "TRACE",
            "Report what has changed since this earlier trace of the program",
            [request](Text file) { request->baseline = file; }},
           replace_option(request->replacements),
           {"--arrivals", "HOW",
            "How a server's requests arrive: keep, follow, sleep, 2x or 300/s (default: auto)",
            [request](Text how) { parse_arrivals(how, request->load); }},
           {"--clients", "N",
            "The server has this many clients, and each waits for an answer before it asks again",
            [request](Text count) {
              request->load.clients = parse_count(count, 1, kMostKnownClients);
            }},
           {"--cores", "N", "How many cores the program has (default: as in the trace)",
            [request](Text count) {
              request->load.cores = parse_count(count, 1, kMostKnownCores);
            }},
           {"--spin", "on|off",
            "Whether threads spin while they wait (default: judged from the trace)",
            [request](Text choice) { request->load.spins = parse_switch(choice); }},
           {"--emulated", "on|off",
            "Whether calls also take the host's cores, as they do under 'p11emu run' (default: "
            "give a range that covers both)",
            [request](Text choice) { request->load.is_emulated = parse_switch(choice); }},
           {"--coalesce", "SIZE", "Gather small updates into requests of this size",
            [request](Text size) { request->coalesce = parse_coalesce(size); }},
           {"--set", "KEY=VALUE", "Change a key of each profile, such as bus.bandwidth=528MB/s",
            [request](Text change) { request->overrides.push_back(parse_override(change)); },
            /*required=*/false, /*repeats=*/true},
           {"--sweep", "KEY=VALUES",
            "Try a key of the profile, or coalesce, at the values A,B,C or FROM..TO; --html plots "
            "the result",
            [request](Text sweep) { request->sweep = KeySweep::parse(sweep); }},
           {"--advice", "on|off",
            "Whether to advise what to change, which takes up to six more replays for each profile "
            "(default: on)",
            [request](Text choice) { request->advises = parse_switch(choice); }},
           {"--host-rate", "RATE",
            "How fast the host hashes and encrypts, for advice (default: 500MB/s)",
            [request](Text rate) { request->host_rate = parse_byte_rate(rate); }}},
      .takes_html = true,
      .run = [request](const Output& output) { return run_prediction(*request, output); }};
}

}  // namespace p11emu::clients
