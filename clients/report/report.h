// What a command found, with no formatting: formats.h turns it into a table, JSON, CSV or HTML.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/text/units.h"

namespace p11emu::clients {

// How many times larger: "9.1x".
struct Factor {
  double times;
};

// Part of a whole: 0.25 is "25%".
struct Share {
  double fraction;
};

// "yes" or "no".
struct Flag {
  bool is_set;
};

// `[least, most]` in JSON. Without `most`, it has no upper end.
template <class Value>
struct CellRange {
  Value least;
  std::optional<Value> most;
};
using TimeRange = CellRange<Duration>;
using CountRange = CellRange<std::uint64_t>;

// An empty cell is null in JSON, and so is a number that is not finite.
using Cell = std::variant<std::monostate, std::string, std::uint64_t, double, Duration, ByteCount,
                          ByteRate, Factor, Share, Flag, TimeRange, CountRange>;

template <class Value>
Cell or_empty(const std::optional<Value>& value) {
  return value ? Cell(*value) : Cell();
}

inline Cell unless_empty(const std::string& text) { return text.empty() ? Cell() : Cell(text); }

struct Name {
  // For JSON and CSV. Scripts rely on it.
  std::string key;
  // For people. What has no label is left out of the table and HTML formats.
  std::string label;
};

struct Fact {
  Name name;
  Cell value;
};

struct Report;

struct Table {
  Name name;
  std::vector<Name> columns;
  std::vector<std::vector<Cell>> rows;
  // For cells that hold sentences: people see each row as a list of facts.
  bool is_wordy = false;
  // None, or one for each row. JSON puts its fields in the row; people see it if it has a label.
  std::vector<Report> details;
  // On a page, however long it is.
  bool stays_unfolded = false;

  // Puts each value in the column of its key, and adds the columns that the table lacks.
  void add_row(const std::vector<Fact>& row);
};

enum class Unit { kNumber, kSeconds, kBytes, kBytesPerSecond };

struct Axis {
  std::string label;
  Unit unit = Unit::kNumber;
  bool logarithmic = true;
  // Where it ends, if not at the largest value. What lies beyond is cut off.
  std::optional<double> most;
};

struct Point {
  double x;
  double y;
};

// The points of an area are its outline.
enum class Stroke { kJoinedPoints, kPoints, kLine, kDashes, kArea };

struct Series {
  std::string label;
  // Series about the same thing share a colour.
  std::size_t colour = 0;
  Stroke stroke = Stroke::kJoinedPoints;
  std::vector<Point> points;
};

// A labelled line across a plot, such as a target.
struct Guide {
  std::string label;
  double at;
  bool is_upright = false;
};

struct Plot {
  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series;
  std::vector<Guide> guides;
};

enum class Tone { kGood, kBad, kUnsure, kPlain };

struct Mark {
  Tone tone = Tone::kPlain;
  std::string text;
};

// Like a plot, it is drawn only in HTML.
struct MarkGrid {
  struct Row {
    std::string label;
    // One for each column. Each is a sign, whose text shows when it is pointed at.
    std::vector<Mark> marks;
  };

  std::string title;
  std::vector<std::string> columns;
  // What each column comes to, in a word.
  std::vector<Mark> totals;
  std::vector<Row> rows;
  std::vector<Mark> legend;
};

struct Report {
  Name name;
  std::vector<Fact> facts;
  // CSV holds the first only.
  std::vector<Table> tables;
  std::vector<Plot> plots;
  // What limits the results: something unsupported, skipped or assumed.
  std::vector<std::string> notes;
  // The results, each in a sentence or two. In JSON, a table with this key takes their place.
  std::vector<std::string> findings;
  std::vector<Report> sections;
  // The answer, with which the report opens. Without one, it opens with the findings.
  std::optional<Mark> verdict;
  std::optional<MarkGrid> grid;
  // Text that keeps its lines, such as a program's output.
  std::vector<Fact> excerpts;
  // A section that a page shows right after the verdict.
  bool leads = false;
  // Like a plot, it is only on a page, for a reader who does not know the command.
  std::optional<Table> small_print;
};

// For people, with a unit: "426 us", "9.1x", "25%".
std::string cell_text(const Cell& cell);
// In seconds and bytes. Empty unless the cell holds a finite number.
std::optional<double> cell_number(const Cell& cell);
// The least and the most. Empty unless the cell holds a range.
std::vector<Cell> cell_ends(const Cell& cell);

}  // namespace p11emu::clients
