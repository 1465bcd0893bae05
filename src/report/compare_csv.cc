#include "report/compare_csv.h"

#include <map>
#include <string>
#include <vector>

#include "base/csv_writer.h"
#include "kvsim/metric.h"
#include "report/compare_rows.h"

namespace kvsim::internal {
namespace {

void WriteJsonCell(const Json& value, CsvWriter& csv) {
  if (value.is_number_integer()) {
    csv.Int(value);
  } else if (value.is_number()) {
    csv.Real(value);
  } else {
    csv.Text(value.is_null() ? "" : value.is_string() ? value.get<std::string>() : value.dump());
  }
}

// Each replica's own metrics would make a fleet's row thousands of columns wide.
std::vector<std::string> CsvMetricsOf(const Json& run) {
  std::vector<std::string> paths = MetricPaths(run);
  std::erase_if(paths, [](const std::string& path) {
    return path.starts_with("replicas.") || path.starts_with("varied.") ||
           path.starts_with("spread.");
  });
  return paths;
}

}  // namespace

void WriteCsv(const CompareResult& result, OutputFile& file) {
  const Json& runs = result.summary["runs"];
  std::vector<std::string> columns;
  std::map<std::string, std::vector<const Json*>> cells;  // by column, then by row
  for (std::size_t row = 0; row < runs.size(); ++row) {
    for (const std::string& path : CsvMetricsOf(runs[row])) {
      const auto [column, is_new] = cells.try_emplace(path, runs.size());
      if (is_new) columns.push_back(path);
      column->second[row] = &MetricAt(runs[row], path);
    }
  }
  CsvWriter csv(file);
  for (const auto& axis : runs[0]["varied"].items()) csv.Text(axis.key());
  csv.Text("marks").Text("error");
  for (const std::string& column : columns) csv.Text(column);
  csv.EndRow();
  for (std::size_t row = 0; row < runs.size(); ++row) {
    for (const Json& value : runs[row]["varied"]) WriteJsonCell(value, csv);
    csv.Text(MarksText(result.comparison.runs[row])).Text(result.comparison.runs[row].error);
    for (const std::string& column : columns) {
      const Json* cell = cells[column][row];
      WriteJsonCell(cell ? *cell : Json(), csv);
    }
    csv.EndRow();
  }
}

}  // namespace kvsim::internal
