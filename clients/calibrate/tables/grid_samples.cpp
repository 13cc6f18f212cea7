#include "clients/calibrate/tables/grid_samples.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "clients/calibrate/tables/algorithm_names.h"
#include "clients/calibrate/tables/numbers.h"
#include "clients/calibrate/tables/text.h"
#include "emulator/quantity.h"
#include "emulator/text.h"

namespace p11emu::clients {
namespace {

using enum Field;

constexpr std::array<std::string_view, 7> kNoValue = {"", "-", "–", "n/a", "na", "#n/a", "null"};
constexpr std::array<std::string_view, 4> kSumRows = {"total", "sum", "average", "mean"};
constexpr std::size_t kMostLinesNamed = 10;
constexpr double kMostKeyBits = 65536;

std::string_view cell_of(const Header& header, const Row& row, Field field) {
  return header[field] && header[field]->index < row.cells.size()
             ? std::string_view(row.cells[header[field]->index])
             : std::string_view();
}

bool has_value(std::string_view cell) {
  return std::ranges::count(kNoValue, lower_case(cell)) == 0;
}

class SampleReader {
 public:
  explicit SampleReader(const Grid& grid) {
    std::set<char> shown;
    grid.for_each_row([&](const Header& header, const Row& row) {
      for (const Field field : {kSize, kTime}) {
        if (const auto mark = Figure(cell_of(header, row, field)).shown_mark()) {
          shown.insert(*mark);
        }
      }
    });
    if (shown.size() == 1) {
      mark_ = *shown.begin();
    }
    may_group_with_points_ = grid.may_group_with_points || shown.contains(',');
    grid.for_each_row(std::bind_front(&SampleReader::read, this));
  }

  Samples finish() && {
    if (!skipped_.empty()) {
      const std::size_t count = skipped_.size();
      skipped_.resize(std::min(count, kMostLinesNamed));
      samples_.notes.push_back(
          fmt::format("Left out, as they hold no time of one operation: line {}{}.",
                      fmt::join(skipped_, ", "), count > kMostLinesNamed ? " and more" : ""));
    }
    return std::move(samples_);
  }

 private:
  void read(const Header& header, const Row& row) {
    const auto cell = [&](Field field) { return cell_of(header, row, field); };
    if (header[kSection] && cell(kSection) != "overhead") {
      return;
    }
    if (plain_number(cell(kFormat)).value_or(0) > kSamplesFormat) {
      throw BadTable("it holds the samples of a newer p11emu: upgrade to read it");
    }
    const bool is_remark = row.cells[0].starts_with('#') || cell(kTime).starts_with("--") ||
                           std::ranges::count(kSumRows, lower_case(cell(kAlgorithm))) > 0 ||
                           (!has_value(cell(kSize)) && !find(cell(kAlgorithm)));
    if (is_remark || !has_value(cell(kTime)) ||
        plain_number(cell(kMultiplicity)).value_or(1) != 1) {
      skipped_.push_back(row.line);
      return;
    }
    if (row.cells.size() > header.width() && !row.cells[header.width()].empty()) {
      throw BadTable(row.line,
                     "it has more cells than the header: put a number with a comma in quotes");
    }
    const auto algorithm = find(cell(kAlgorithm));
    if (!algorithm) {
      throw BadTable(row.line, fmt::format("expected an algorithm such as sha256, aes-128-cbc or "
                                           "rsa-private, found {}",
                                           in_quotes(cell(kAlgorithm))));
    }
    try {
      samples_.rows.push_back(sample_of(*algorithm, header, row));
    } catch (const BadQuantity& bad) {
      throw BadTable(row.line, bad.what());
    }
  }

  [[nodiscard]] Sample sample_of(Algorithm algorithm, const Header& header, const Row& row) const {
    const auto cell = [&](Field field) { return cell_of(header, row, field); };
    const auto time = [&](Field field) { return time_in(cell(field), header[field]->unit); };
    Sample sample{.algorithm = algorithm, .time = time(kTime)};
    if (sample.time <= Duration::zero()) {
      throw BadQuantity(fmt::format("expected a time above zero, found {}: was it rounded?",
                                    in_quotes(cell(kTime))));
    }
    const bool has_key_size = algorithm.family() == Family::kPublicKey;
    if (has_value(cell(kSize)) || !has_key_size) {
      sample.size = size_in(cell(kSize), header[kSize]->unit);
    }
    if (has_key_size && has_value(cell(kKeyBits))) {
      const double bits = number_in(cell(kKeyBits), /*is_whole=*/true);
      if (bits < 0 || bits > kMostKeyBits) {
        throw BadQuantity("expected a key size in bits, found " + in_quotes(cell(kKeyBits)));
      }
      sample.key_bits = static_cast<std::uint32_t>(bits);
    }
    if (has_value(cell(kLow)) && has_value(cell(kHigh))) {
      sample.interval = {time(kLow), time(kHigh)};
    }
    return sample;
  }

  [[nodiscard]] double number_in(std::string_view cell, bool is_whole) const {
    const Figure figure(cell);
    std::optional<char> mark = figure.shown_mark();
    if (figure.is_ambiguous()) {
      const char written = cell.find(',') == std::string_view::npos ? '.' : ',';
      const double as_fraction = figure.value(written).value();
      if (is_whole && as_fraction != std::round(as_fraction)) {
        mark = other_mark(written);
      } else if (mark_ || (written == '.' && !may_group_with_points_)) {
        mark = mark_;
      } else {
        throw BadQuantity(
            fmt::format("{} is ambiguous: write {} or {}, or give it another number of decimals",
                        in_quotes(cell), fmt::format("{:.4f}", as_fraction), as_fraction * 1000));
      }
    }
    if (const auto value = figure.value(mark.value_or('.'))) {
      return *value;
    }
    throw BadQuantity(fmt::format("expected a number, found {}", in_quotes(cell)));
  }

  [[nodiscard]] Duration time_in(std::string_view cell, const std::string& column_unit) const {
    const double number = number_in(cell, /*is_whole=*/false);
    const std::string unit = unit_of(cell, column_unit);
    if (unit.empty()) {
      throw BadQuantity(
          fmt::format(R"x(the time {} has no unit: head its column "seconds" or "time (ms)")x",
                      in_quotes(cell)));
    }
    return parse_duration(fmt::format("{} {}", number, unit));
  }

  [[nodiscard]] ByteCount size_in(std::string_view cell, const std::string& column_unit) const {
    const std::string unit = unit_of(cell, column_unit.empty() ? "b" : column_unit);
    return parse_size_with_unit(fmt::format("{} {}", number_in(cell, unit == "b"), unit));
  }

  static std::string unit_of(std::string_view cell, const std::string& column_unit) {
    const Figure figure(cell);
    return figure.unit().empty() ? column_unit : short_unit(figure.unit());
  }

  std::optional<Algorithm> find(std::string_view name) {
    if (!algorithms_.contains(name)) {
      algorithms_.emplace(name, find_published_algorithm(name));
    }
    return algorithms_.find(name)->second;
  }

  // The decimal mark, if the table's numbers agree on one.
  std::optional<char> mark_;
  bool may_group_with_points_ = false;
  std::map<std::string, std::optional<Algorithm>, std::less<>> algorithms_;
  std::vector<std::size_t> skipped_;
  Samples samples_;
};

}  // namespace

Samples samples_in(const Grid& grid) { return SampleReader(grid).finish(); }

}  // namespace p11emu::clients
