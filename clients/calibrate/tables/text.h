// A table's text, in lines and words.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace p11emu::clients {

// Says what is wrong; the caller adds the file's name.
class BadTable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  BadTable(std::size_t line, std::string_view problem);
};

// Without a byte-order mark, and with "\n" for every line end. "-" is standard input.
std::string read_text(const std::filesystem::path& path);

std::vector<std::string_view> split(std::string_view text, char separator);
// The pieces between runs of `separators`.
std::vector<std::string_view> words_of(std::string_view text, std::string_view separators = " \t");

void replace_all(std::string& text, std::string_view from, std::string_view to);

}  // namespace p11emu::clients
