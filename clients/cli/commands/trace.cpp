#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>

#include "clients/cli/commands/commands.h"
#include "clients/traces/listing.h"
#include "clients/traces/summary.h"
#include "common/text/text.h"

namespace p11emu::clients {
namespace {

struct TraceView {
  std::string_view name;
  // Null for the summary.
  void (*list)(const Recording&, std::FILE*);
};

constexpr auto kTraceViews = std::to_array<TraceView>({{"summary", nullptr},
                                                       {"text", print_calls},
                                                       {"json", print_calls_as_json},
                                                       {"perfetto", export_for_perfetto}});

struct TraceRequest {
  std::string file;
  std::optional<std::filesystem::path> token_dir;
  TraceView view = kTraceViews.front();
};

TraceView view_named(const std::string& name) {
  const auto* view = std::ranges::find(kTraceViews, lower_case(name), &TraceView::name);
  if (view == kTraceViews.end()) {
    throw UsageError(
        fmt::format("expected summary, text, json or perfetto, found {}", in_quotes(name)));
  }
  return *view;
}

int show(const TraceRequest& request, const Output& output) {
  const TraceView& view = request.view;
  const bool fits = output.format() == Format::kTable ||
                    (output.format() == Format::kJson && view.name == "json");
  if (view.list != nullptr && (!fits || output.writes_html())) {
    throw UsageError(
        "--format and --html are for the summary: leave them out, or --as. For the calls as JSON, "
        "use --as json");
  }
  const Recording recording = open_recording(request.file, request.token_dir);
  if (view.list == nullptr) {
    output.write(summarise(recording).report);
    return kExitSuccess;
  }
  view.list(recording, stdout);
  for (const std::string& note : recording.notes) {
    fmt::print(stderr, "Note: {}\n", on_one_line(note));
  }
  return kExitSuccess;
}

}  // namespace

Command trace_command() {
  const auto request = std::make_shared<TraceRequest>();
  return {
      .name = "trace",
      .summary = "Summarise a trace or a pkcs11-spy log, list its calls, or export it for Perfetto",
      .example = "p11emu trace app.trace --as perfetto > app.json",
      .options = {{"file", "FILE",
                   "A trace from 'p11emu run --trace' or P11EMU_TRACE, a log of pkcs11-spy, or - "
                   "for standard input",
                   store_in(request->file), /*required=*/true},
                  {"--token-dir", "FOLDER",
                   "Read only the calls of processes that used this token folder",
                   store_in(request->token_dir)},
                  {"--as", "VIEW",
                   "What to show: summary (the default, in any --format), text (a line for each "
                   "call), json (every call, for tests) or perfetto (for ui.perfetto.dev)",
                   [request](const std::string& name) { request->view = view_named(name); }}},
      .takes_html = true,
      .run = [request](const Output& output) { return show(*request, output); }};
}

}  // namespace p11emu::clients
