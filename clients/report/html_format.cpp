#include <fmt/core.h>

#include <array>
#include <map>

#include "clients/report/formats.h"
#include "version.h"

namespace p11emu::clients {
namespace {

// Longer tables start folded, so that the findings and plots stay in view.
constexpr std::size_t kMostRowsUnfolded = 8;
// More than these start folded.
constexpr std::size_t kMostNotesInView = 3;

struct ToneStyle {
  std::string_view name;
  // So that colour is not the only difference.
  std::string_view sign;
};

ToneStyle style_of(const Mark& mark) {
  constexpr auto kStyles = std::to_array<ToneStyle>(
      {{"good", "&#x2713;"}, {"bad", "&#x2717;"}, {"unsure", "?"}, {"plain", "&ndash;"}});
  return kStyles.at(static_cast<std::size_t>(mark.tone));
}

std::string facts_html(const std::vector<Fact>& facts) {
  std::string html;
  for (const Fact& fact : facts) {
    if (is_shown(fact)) {
      html += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>\n", markup_text(fact.name.label),
                          markup_text(cell_text(fact.value)));
    }
  }
  return html.empty() ? "" : "<dl>\n" + html + "</dl>\n";
}

std::string sentences_html(const std::vector<std::string>& sentences, std::string_view style) {
  std::string html;
  for (const std::string& sentence : sentences) {
    html += fmt::format("<p class=\"{}\">{}</p>\n", style, markup_text(sentence));
  }
  return html;
}

std::string notes_html(const std::vector<std::string>& notes) {
  const std::string html = sentences_html(notes, "note");
  return notes.size() <= kMostNotesInView
             ? html
             : fmt::format("<details><summary>{} notes</summary>\n{}</details>\n", notes.size(),
                           html);
}

std::string plot_html(const Plot& plot) {
  return fmt::format(
      "<figure><figcaption>{0}</figcaption>"
      "<div class=\"frame\"><canvas role=\"img\" aria-label=\"{0}\"></canvas></div>"
      "<script type=\"application/json\">{1}</script></figure>\n",
      markup_text(plot.title), render_plot_json(plot));
}

std::string grid_html(const MarkGrid& grid) {
  std::string html =
      fmt::format("<figure class=\"grid\"><figcaption>{}</figcaption><table>\n<tr><td>",
                  markup_text(grid.title));
  for (const std::string& column : grid.columns) {
    html += fmt::format("<th scope=\"col\"><span>{}</span></th>", markup_text(column));
  }
  html += "</tr>\n<tr class=\"totals\"><td>";
  for (const Mark& total : grid.totals) {
    html += fmt::format("<td class=\"{}\">{}</td>", style_of(total).name, markup_text(total.text));
  }
  for (const MarkGrid::Row& row : grid.rows) {
    html += fmt::format("</tr>\n<tr><th scope=\"row\">{}</th>", markup_text(row.label));
    for (const Mark& mark : row.marks) {
      html += fmt::format(R"(<td class="{}" title="{}">{}</td>)", style_of(mark).name,
                          markup_text(mark.text), style_of(mark).sign);
    }
  }
  html += "</tr>\n</table><p class=\"legend\">";
  for (const Mark& mark : grid.legend) {
    html += fmt::format("<span class=\"{}\">{}</span> {} ", style_of(mark).name,
                        style_of(mark).sign, markup_text(mark.text));
  }
  return html + "</p></figure>\n";
}

std::string excerpt_html(const Fact& excerpt) {
  if (!is_shown(excerpt)) {
    return "";
  }
  std::string html =
      fmt::format("<details open><summary>{}</summary><pre>", markup_text(excerpt.name.label));
  for (const std::string& line : printable_lines(cell_text(excerpt.value))) {
    html += markup_text(line) + "\n";
  }
  return html + "</pre></details>\n";
}

std::string wordy_table_html(const Table& table) {
  std::string html = fmt::format("<details open class=\"wordy\"><summary>{}</summary>\n",
                                 markup_text(table.name.label));
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    html += facts_html(facts_of_row(table, row));
  }
  return html + "</details>\n";
}

std::string table_html(const Table& table, bool stays_unfolded) {
  const auto columns = shown_columns(table);
  if (columns.empty()) {
    return "";
  }
  if (table.is_wordy) {
    return wordy_table_html(table);
  }
  std::string headings;
  std::vector<std::string> rows(table.rows.size());
  for (const ShownColumn& column : columns) {
    const std::string_view style = column.numeric ? " class=\"number\"" : "";
    headings += fmt::format("<th{}>{}</th>", style, markup_text(column.heading));
    for (std::size_t row = 0; row < rows.size(); ++row) {
      rows[row] += fmt::format("<td{}>{}</td>", style, markup_text(column.cells[row]));
    }
  }
  std::string html = fmt::format("<details{}><summary>{}</summary><table>\n<tr>{}</tr>\n",
                                 stays_unfolded || rows.size() <= kMostRowsUnfolded ? " open" : "",
                                 markup_text(table.name.label), headings);
  for (const std::string& row : rows) {
    html += "<tr>" + row + "</tr>\n";
  }
  return html + "</table></details>\n";
}

std::string section_html(const Report& report, int level) {
  std::string html =
      fmt::format("<section>\n<h{0}>{1}</h{0}>\n", level, markup_text(report.name.label));
  if (report.verdict) {
    html += fmt::format("<p class=\"verdict {}\">{}</p>\n", style_of(*report.verdict).name,
                        markup_text(report.verdict->text));
  }
  for (const Report& section : report.sections) {
    html += section.leads ? section_html(section, level + 1) +
                                fmt::format("<h{0}>Details</h{0}>\n", level + 1)
                          : "";
  }
  html += report.grid ? grid_html(*report.grid) : "";
  // Without a verdict, the findings are the answer.
  const std::string facts = facts_html(report.facts);
  const std::string findings = sentences_html(report.findings, "finding");
  html += report.verdict ? facts + findings : findings + facts;
  html += "<div class=\"plots\">";
  for (const Plot& plot : report.plots) {
    html += plot_html(plot);
  }
  html += "</div>\n";
  for (const Table& table : report.tables) {
    html += table_html(table,
                       table.stays_unfolded || report.tables.size() == 1 || !table.details.empty());
  }
  html += notes_html(report.notes);
  html += report.small_print ? table_html(*report.small_print, /*stays_unfolded=*/true) : "";
  for (const Fact& excerpt : report.excerpts) {
    html += excerpt_html(excerpt);
  }
  for (const Table& table : report.tables) {
    for (const Report& detail : table.details) {
      html += detail.name.label.empty() ? "" : section_html(detail, level + 1);
    }
  }
  for (const Report& section : report.sections) {
    html += section.leads ? "" : section_html(section, level + 1);
  }
  return html + "</section>\n";
}

}  // namespace

std::string render_html(const Report& report) {
  const std::map<std::string_view, std::string_view> parts = {
#include "page_parts.inc"
  };
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>p11emu: {}</title>
<style>{}</style>
</head>
<body>
{}<footer>p11emu {}</footer>
<script>{}</script>
<script>{}</script>
</body>
</html>
)",
                     markup_text(report.name.label), parts.at("style"), section_html(report, 1),
                     kVersion, parts.at("chart.min"), parts.at("plots"));
}

}  // namespace p11emu::clients
