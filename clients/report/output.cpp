#include "clients/report/output.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <memory>
#include <system_error>

#include "clients/report/formats.h"
#include "common/text/text.h"

namespace p11emu::clients {
namespace {

struct FormatRow {
  std::string_view name;
  Format format;
  std::string (*render)(const Report&);
};

constexpr std::array<FormatRow, 3> kFormats = {{
    {"table", Format::kTable, render_table},
    {"json", Format::kJson, render_json},
    {"csv", Format::kCsv, render_csv},
}};

[[noreturn]] void cannot_write(const std::string& name) {
  throw std::system_error(errno, std::generic_category(), "cannot write " + name);
}

void put(std::FILE* file, const std::string& text, const std::string& name) {
  if (std::fwrite(text.data(), 1, text.size(), file) != text.size() || std::fflush(file) != 0) {
    cannot_write(name);
  }
}

void print_notes(const Report& report) {
  for (const std::string& note : report.notes) {
    fmt::print(stderr, "Note: {}\n", on_one_line(note));
  }
  std::ranges::for_each(report.sections, print_notes);
}

}  // namespace

Format parse_format(std::string_view name) {
  const auto* row = std::ranges::find(kFormats, name, &FormatRow::name);
  if (row == kFormats.end()) {
    throw std::runtime_error(fmt::format("expected table, json or csv, found {}", in_quotes(name)));
  }
  return row->format;
}

MarkupFile::MarkupFile(std::filesystem::path path, const Kind& kind)
    : path_(std::move(path)), kind_(kind) {
  // Leaves things as they were, in case the command fails.
  std::error_code unknown;
  const bool existed = exists(symlink_status(path_, unknown));
  store("a", "");
  if (!existed) {
    std::filesystem::remove(path_);
  }
}

void MarkupFile::store(const char* mode, const std::string& text) const {
  // The name may be a slip for one of the command's inputs or other outputs.
  std::error_code unknown;
  if (!lower_case(path_.extension().string()).starts_with(kind_.ending) &&
      is_regular_file(path_, unknown) && std::ifstream(path_).peek() != '<' &&
      !is_empty(path_, unknown)) {
    throw std::runtime_error(
        fmt::format("{} would replace \"{}\", which is not {}: name another file", kind_.option,
                    path_.string(), kind_.language));
  }
  const std::string name = fmt::format("the {} report \"{}\"", kind_.language, path_.string());
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path_.c_str(), mode),
                                                             std::fclose);
  if (!file) {
    cannot_write(name);
  }
  put(file.get(), text, name);
}

Output::Output(const OutputSettings& settings) : format_(settings.format) {
  if (settings.html) {
    html_.emplace(*settings.html, MarkupFile::kHtml);
  }
}

void Output::write(const Report& report) const {
  put(stdout, std::ranges::find(kFormats, format_, &FormatRow::format)->render(report),
      "to standard output");
  // CSV has no place for them, and they must not be lost.
  if (format_ == Format::kCsv) {
    print_notes(report);
  }
  if (html_) {
    html_->write(render_html(report));
  }
}

}  // namespace p11emu::clients
