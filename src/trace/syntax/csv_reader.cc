#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "base/fail.h"
#include "base/text.h"
#include "trace/input/cell_splitter.h"
#include "trace/syntax/json_fields.h"
#include "trace/syntax/readers.h"

namespace kvsim::internal {
namespace {

class CsvReader {
 public:
  CsvReader(char separator, Collector& collector) : splitter_(separator), collector_(collector) {}

  bool ReadHeader(std::string_view header) {
    if (!splitter_.Split(header)) return false;
    names_.assign(splitter_.cells().begin(),
                  splitter_.cells().begin() + static_cast<std::ptrdiff_t>(splitter_.filled()));
    Columns& columns = collector_.Recognise(names_);
    for (std::size_t cell = 0; cell < names_.size(); ++cell) {
      JsonKey keys(columns);
      const JsonKey& key = keys.Inner(names_[cell]);
      if (key.column() != nullptr && !IsText(key.column()->field)) {
        wanted_.push_back({cell, key.column()});
      } else if (key.column() != nullptr || key.leads_on()) {
        packed_.push_back({cell, key});
      }
    }
    const bool has_lengths =
        (Wants(Field::kPrompt) || Wants(Field::kPromptIds)) && Wants(Field::kOutput);
    const bool has_text = std::ranges::any_of(packed_, [](const Packed& packed) {
      return packed.key.is_wrapper() || packed.key.column() != nullptr;
    });
    const bool is_log = !packed_.empty() && (columns.format()->failures_lack_lengths ||
                                             (has_text && Wants(Field::kTime)));
    if (!has_lengths && !is_log) return false;
    for (const Wanted& wanted : wanted_) {
      if (std::ranges::count(wanted_, wanted.column, &Wanted::column) > 1) {
        Fail("two columns are called %s; rename one", wanted.column->name);
      }
    }
    return true;
  }

  void ReadRows(Lines& lines) {
    while (std::optional<std::string_view> row = lines.Next()) {
      if (row->starts_with("# ")) continue;
      if (!splitter_.Split(*row)) SplitAcrossLines(*row, lines);
      if (const std::size_t filled = splitter_.filled(); filled > 0 && !RepeatsHeader()) {
        collector_.AtLine(lines.number(), [&] { TakeRow(filled); });
      }
    }
  }

 private:
  struct Wanted {
    std::size_t cell;
    const Column* column;
  };

  // A column of text, or of JSON that may hold fields.
  struct Packed {
    std::size_t cell;
    JsonKey key;
  };

  bool Wants(Field field) const {
    return std::ranges::any_of(wanted_, [field](auto w) { return w.column->field == field; });
  }

  // As where files have been joined end to end.
  bool RepeatsHeader() const {
    const std::size_t cell = wanted_.empty() ? packed_.back().cell : wanted_.back().cell;
    return cell < splitter_.cells().size() && splitter_.cells()[cell] == names_[cell];
  }

  // Each line is searched once: while quotes are open, an odd count of them closes them.
  void SplitAcrossLines(std::string_view row, Lines& lines) {
    for (bool open = true; open;) {
      const std::size_t seen = row.size();
      const std::optional<std::string_view> longer = lines.Extend();
      if (!longer) Fail("a quote opens here and never closes; is the file cut short?");
      row = *longer;
      open = std::ranges::count(row.substr(seen), '"') % 2 == 0;
    }
    if (!splitter_.Split(row)) Fail("the quotes in this row do not pair up");
  }

  void TakeRow(std::size_t filled) {
    const std::vector<std::string_view>& cells = splitter_.cells();
    if (cells.size() < names_.size() || filled > names_.size()) {
      Fail("this row has %d cells, and the header %d", cells.size(), names_.size());
    }
    if (EqualsIgnoreCase(cells.front(), "total")) {
      collector_.Warn("a row that opens with \"Total\" is taken for a sum, and left out");
      return;
    }
    record_.Clear();
    for (const auto& [cell, column] : wanted_) {
      if (splitter_.separator() == ',' || !SetLocalNumber(*column, cells[cell])) {
        record_.SetCell(*column, cells[cell]);
      }
    }
    if (!packed_.empty()) ReadPacked(cells);
    collector_.Take(record_);
  }

  void ReadPacked(const std::vector<std::string_view>& cells) {
    fields_.Begin();
    for (auto& [cell, key] : packed_) {
      const std::string_view text = cells[cell];
      const bool is_wanted = key.column() != nullptr ? !RealNumber(text) : text.starts_with('{');
      if (is_wanted) fields_.ReadCell(absl::StrReplaceAll(ToAbsl(text), {{R"("")", R"(")"}}), key);
    }
  }

  // Where commas do not separate cells, they may be decimal marks, and points may mark thousands.
  bool SetLocalNumber(const Column& column, std::string_view cell) {
    const bool is_length = column.field == Field::kPrompt || column.field == Field::kOutput;
    const std::size_t mark = cell.find_last_of(".,");
    if (mark == std::string_view::npos || (!is_length && column.field != Field::kTime))
      return false;
    if (is_length && cell.size() == mark + 4 && mark <= 3) {
      if (!cell.ends_with("000")) return false;
      Fail("%s is \"%s\", which is either a fraction or thousands; save it without the mark",
           column.name, cell);
    }
    if (cell[mark] != ',') return false;
    const std::optional<double> real = RealNumber(absl::StrReplaceAll(ToAbsl(cell), {{",", "."}}));
    if (real) record_.SetReal(column, *real);
    return real.has_value();
  }

  CellSplitter splitter_;
  Collector& collector_;
  std::vector<std::string> names_;
  std::vector<Wanted> wanted_;
  std::vector<Packed> packed_;
  Record record_;
  JsonFields fields_{record_};
};

}  // namespace

bool ReadCsv(std::string_view header, Lines& lines, Collector& collector) {
  for (const char separator : kCellSeparators) {
    if (!Contains(header, separator)) continue;
    CsvReader reader(separator, collector);
    if (!reader.ReadHeader(header)) continue;
    reader.ReadRows(lines);
    return true;
  }
  return false;
}

}  // namespace kvsim::internal
