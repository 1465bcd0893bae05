#include "report/table_csv.h"

#include <cmath>

#include "base/csv_writer.h"

namespace kvsim::internal {
namespace {

void WriteTableCell(CsvWriter& csv, std::int64_t n) { n == kNever ? csv.Empty() : csv.Int(n); }
void WriteTableCell(CsvWriter& csv, double x) { std::isnan(x) ? csv.Empty() : csv.Real(x); }
void WriteTableCell(CsvWriter& csv, std::string_view text) { csv.Text(text); }

template <typename Row>
auto TableRowWriter(std::vector<TableColumn<Row>> columns, OutputFile& file) {
  CsvWriter csv(file);
  for (const TableColumn<Row>& column : columns) csv.Text(column.name);
  csv.EndRow();
  return [csv, columns = std::move(columns)](const Row& row) mutable {
    for (const TableColumn<Row>& column : columns) {
      std::visit([&](const auto& read) { WriteTableCell(csv, read(row)); }, column.read);
    }
    csv.EndRow();
  };
}

}  // namespace

void WriteCsv(const Table& table, OutputFile& file) {
  auto write = TableRowWriter(table.columns, file);
  for (std::size_t row = 0; row < table.rows; ++row) write(row);
}

std::function<void(const StepRecord&)> StepCsvWriter(OutputFile& file) {
  return TableRowWriter(StepColumns(), file);
}

}  // namespace kvsim::internal
