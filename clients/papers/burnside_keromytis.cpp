// Tables I and II: a Broadcom 5820 encrypts 100 MB, through /dev/crypto or in the socket layer.
#include <fmt/core.h>

#include <array>

#include "clients/papers/papers.h"

namespace p11emu::clients {
namespace {

constexpr ByteCount kFile{100'000'000};
// Every buffer takes the same time, so a few stand for the file.
constexpr std::uint64_t kBuffers = 16;
constexpr const char* kGrowth =
    "The paper's times grow with the buffer, and ours shrink. To match them, a byte would have to "
    "cost more in a longer buffer, which the model cannot express. The paper blames writes that "
    "are cut into pieces of 4,088 bytes, but the model has those, and they explain too little.";

struct SocketColumn {
  const char* name;
  ByteCount buffer;
  double device_seconds;
  double socket_seconds;
  double improvement;
};

constexpr auto kSocketColumns =
    std::to_array<SocketColumn>({{"4k", 4088_B, 4.13, 3.80, 0.08},
                                 {"8k", 4088_B * 2, 4.23, 3.97, 0.06},
                                 {"16k", 4088_B * 4, 4.72, 4.27, 0.10}});

}  // namespace

void burnside_keromytis(Lab& lab, Results& results) {
  Plot plot{"Burnside and Keromytis: time for 100 MB",
            {"Buffer", Unit::kBytes, false},
            {"Time", Unit::kSeconds, false},
            {{"/dev/crypto, published", 0, Stroke::kPoints},
             {"/dev/crypto, ours", 0, Stroke::kLine},
             {"socket layer, published", 1, Stroke::kPoints},
             {"socket layer, ours", 1, Stroke::kLine}}};
  for (const SocketColumn& column : kSocketColumns) {
    const Trace& trace = lab.record(step_of("des3-cbc", column.buffer), kBuffers);
    const double scale = kFile / (column.buffer * kBuffers);
    const Duration socket = time_on("broadcom-5820-socket", trace) * scale;
    const Duration device = time_on("broadcom-5820", trace) * scale;
    const bool is_first = &column == kSocketColumns.data();

    const std::string in_socket = fmt::format("Socket layer, {} buffers", column.name);
    if (is_first) {
      results.input(in_socket, from_seconds(column.socket_seconds), socket);
    } else {
      results.prediction(in_socket, from_seconds(column.socket_seconds), socket, kGrowth);
    }
    results.prediction(fmt::format("/dev/crypto, {} buffers", column.name),
                       from_seconds(column.device_seconds), device, is_first ? "" : kGrowth);
    results.prediction(
        fmt::format("Saved without the copies, {} buffers", column.name), Share{column.improvement},
        Share{1 - socket / device},
        is_first ? "The profile has one cost for each byte, which includes sending it. We charge "
                   "that for each extra copy too, so we may overstate what a copy costs."
                 : kGrowth);

    const std::array times = {column.device_seconds, to_seconds(device), column.socket_seconds,
                              to_seconds(socket)};
    for (std::size_t index = 0; index < times.size(); ++index) {
      plot.series[index].points.push_back({as_number(column.buffer), times[index]});
    }
  }
  for (const auto& [name, first] : {std::pair("/dev/crypto", 0), {"Socket layer", 2}}) {
    const auto growth = [&](int series) {
      const std::vector<Point>& points = plot.series[series].points;
      return Factor{points.back().y / points.front().y};
    };
    results.prediction(fmt::format("{}: time with 16k buffers over 4k", name), growth(first),
                       growth(first + 1), kGrowth);
  }
  results.plots.push_back(plot);
}

}  // namespace p11emu::clients
