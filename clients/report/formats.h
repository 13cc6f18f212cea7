// One renderer for each format. All of them keep users' text as text.
#pragma once

#include <string>
#include <string_view>

#include "clients/report/report.h"

namespace p11emu::clients {

std::string render_table(const Report& report);
// Facts are fields, tables are arrays of objects, and sections are objects.
std::string render_json(const Report& report);
// One rectangle: the rows of the first table, each followed by the report's facts. The rows of
// sections come one after another, behind a column `section`.
std::string render_csv(const Report& report);
// One file that needs no other.
std::string render_html(const Report& report);

// What page/plots.js draws. It holds no '<', so it is safe inside a script element.
std::string render_plot_json(const Plot& plot);

// In quotes and on one line, which makes it a TOML string too. What is not UTF-8 is replaced.
std::string json_string(std::string_view text);

// A table as people see it: the columns that have a label and at least one value.
struct ShownColumn {
  std::string heading;
  bool numeric = false;
  std::vector<std::string> cells;
};
std::vector<ShownColumn> shown_columns(const Table& table);

// Whether people see the fact.
bool is_shown(const Fact& fact);

}  // namespace p11emu::clients
