// Where a command's report goes.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "clients/report/report.h"

namespace p11emu::clients {

enum class Format { kTable, kJson, kCsv };

// Throws if `name` is not a format.
Format parse_format(std::string_view name);

struct OutputSettings {
  Format format = Format::kTable;
  std::optional<std::filesystem::path> html;
};

class Output {
 public:
  // Throws if the HTML file cannot be written, so that no measurement is made in vain.
  explicit Output(OutputSettings settings);

  [[nodiscard]] Format format() const { return settings_.format; }
  [[nodiscard]] bool writes_html() const { return settings_.html.has_value(); }

  // To standard output, and to the HTML file if there is one.
  void write(const Report& report) const;

 private:
  OutputSettings settings_;
};

}  // namespace p11emu::clients
