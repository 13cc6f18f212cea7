// What a rule of the survey is called, and what it tells a reader.
#pragma once

#include <string>
#include <string_view>

#include "clients/calibrate/survey/learning/findings.h"

namespace p11emu::clients::survey {

struct Wording {
  // Rules are written in this order, which is the one in which most modules check a call.
  int rank;
  std::string_view name;
  std::string_view why;
  std::string_view instead;
};

inline constexpr Wording kCodesWording{16, "codes",
                                       "The device has other codes for these refusals.",
                                       "Do not rely on which code it is."};

Wording wording_of(const Finding& finding);
Wording wording_of_refusal(const Feature& cause);

// The whole table of a rule, around the lines that select calls and say what happens to them.
std::string table_text(std::string_view name, std::string_view body, const Wording& wording);

}  // namespace p11emu::clients::survey
