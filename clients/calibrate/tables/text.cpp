#include "clients/calibrate/tables/text.h"

#include <fmt/core.h>
#include <iconv.h>

#include <array>
#include <cstring>
#include <memory>

namespace p11emu::clients {
namespace {

constexpr std::size_t kMostMebibytes = 64;

std::string read_bytes(const std::filesystem::path& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      std::fopen(path == "-" ? "/dev/stdin" : path.c_str(), "rb"), std::fclose);
  std::string bytes;
  std::array<char, 65536> block{};
  while (const std::size_t count = file ? std::fread(block.data(), 1, block.size(), &*file) : 0) {
    bytes.append(block.data(), count);
    if (bytes.size() > kMostMebibytes << 20) {
      throw BadTable(fmt::format("expected a table of at most {} MiB", kMostMebibytes));
    }
  }
  if (!file || std::ferror(&*file) != 0) {
    throw BadTable(fmt::format("cannot read it: {}", std::strerror(errno)));
  }
  return bytes;
}

// As Excel's "Unicode text" and PowerShell's ">" write it.
std::string from_utf16(std::string bytes) {
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  const std::unique_ptr<void, int (*)(iconv_t)> converter(iconv_open("UTF-8", "UTF-16"),
                                                          iconv_close);
  iconv(converter.get(), &in, &in_left, &out, &out_left);
  if (in_left != 0) {
    throw BadTable("its UTF-16 is damaged: save it as CSV in UTF-8");
  }
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace

BadTable::BadTable(std::size_t line, std::string_view problem)
    : std::runtime_error(fmt::format("line {}: {}", line, problem)) {}

std::string read_text(const std::filesystem::path& path) {
  std::string text = read_bytes(path);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    text = from_utf16(std::move(text));
  }
  if (text.find('\0') != std::string::npos) {
    throw BadTable(
        "expected text, found a binary file such as a workbook: save it as CSV in UTF-8");
  }
  replace_all(text, "\ufeff", "");
  replace_all(text, "\r\n", "\n");
  replace_all(text, "\r", "\n");
  // Mail programs, web pages and French spreadsheets put these in place of spaces.
  replace_all(text, "\u00a0", " ");
  replace_all(text, "\u202f", " ");
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::vector<std::string_view> words_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  for (std::size_t start = text.find_first_not_of(separators); start < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return words;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string replaced;
  std::size_t start = 0;
  for (std::size_t found = 0; (found = text.find(from, start)) != std::string::npos;) {
    replaced.append(text, start, found - start).append(to);
    start = found + from.size();
  }
  if (start != 0) {
    text = std::move(replaced.append(text, start));
  }
}

}  // namespace p11emu::clients
