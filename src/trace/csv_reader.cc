#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "base/fail.h"
#include "trace/readers.h"
#include "trace/text.h"

namespace kvsim {
namespace {

constexpr std::size_t kMaxCells = 10'000;

// Cuts rows into cells, as RFC 4180 does. A quote opens only at the start of a cell. Doubled quotes
// stay doubled: no value that matters has one, and equal labels stay equal.
class CellSplitter {
 public:
  explicit CellSplitter(char separator) : separator_(separator) {}

  // Returns false if the row ends inside quotes.
  bool Split(std::string_view row) {
    cells_.clear();
    for (std::size_t start = 0; start <= row.size() && cells_.size() <= kMaxCells;) {
      while (start < row.size() && row[start] == ' ') ++start;
      const bool quoted = start < row.size() && row[start] == '"';
      const std::size_t close = quoted ? ClosingQuote(row, start + 1) : start;
      if (close == std::string_view::npos) return false;
      const std::size_t end = std::min(row.find(separator_, close), row.size());
      std::string_view cell = row.substr(start, end - start);
      while (!cell.empty() && absl::ascii_isspace(cell.back())) cell.remove_suffix(1);
      if (quoted && start + cell.size() == close + 1) {
        cell = Trimmed(cell.substr(1, cell.size() - 2));
      }
      cells_.push_back(cell);
      start = end + 1;
    }
    return true;
  }

  // The first quote from `from` on that is not doubled.
  static std::size_t ClosingQuote(std::string_view row, std::size_t from) {
    std::size_t quote = row.find('"', from);
    while (quote != std::string_view::npos && row.substr(quote + 1).starts_with('"')) {
      quote = row.find('"', quote + 2);
    }
    return quote;
  }

  const std::vector<std::string_view>& cells() const { return cells_; }
  // The cells up to the last that is not empty.
  std::size_t filled() const {
    std::size_t count = cells_.size();
    while (count > 0 && cells_[count - 1].empty()) --count;
    return count;
  }
  char separator() const { return separator_; }

 private:
  char separator_;
  std::vector<std::string_view> cells_;
};

class CsvReader {
 public:
  CsvReader(char separator, Collector& collector) : splitter_(separator), collector_(collector) {}

  bool ReadHeader(std::string_view header) {
    if (!splitter_.Split(header)) return false;
    names_.assign(splitter_.cells().begin(),
                  splitter_.cells().begin() + static_cast<std::ptrdiff_t>(splitter_.filled()));
    Columns& columns = collector_.Recognise(names_);
    for (std::size_t cell = 0; cell < names_.size(); ++cell) {
      if (const Column* column = columns.Find(names_[cell])) wanted_.push_back({cell, column});
    }
    if (!(Wants(Field::kPrompt) || Wants(Field::kPromptIds)) || !Wants(Field::kOutput))
      return false;
    for (const Wanted& wanted : wanted_) {
      if (std::ranges::count(wanted_, wanted.column, &Wanted::column) > 1) {
        Fail("two columns are called %s; rename one", wanted.column->name);
      }
    }
    return true;
  }

  void ReadRows(Lines& lines) {
    while (std::optional<std::string_view> row = lines.Next()) {
      if (row->starts_with('#')) continue;
      if (!splitter_.Split(*row)) SplitAcrossLines(*row, lines);
      if (splitter_.filled() > 0 && !RepeatsHeader()) {
        collector_.AtLine(lines.number(), [this] { TakeRow(); });
      }
    }
  }

 private:
  struct Wanted {
    std::size_t cell;
    const Column* column;
  };

  bool Wants(Field field) const {
    return std::ranges::any_of(wanted_, [field](auto w) { return w.column->field == field; });
  }

  // As where files have been joined end to end.
  bool RepeatsHeader() const {
    const std::size_t cell = wanted_.back().cell;
    return cell < splitter_.cells().size() && splitter_.cells()[cell] == names_[cell] &&
           splitter_.filled() == names_.size();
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

  void TakeRow() {
    const std::vector<std::string_view>& cells = splitter_.cells();
    if (cells.size() < names_.size() || splitter_.filled() > names_.size()) {
      Fail("this row has %d cells, and the header %d", cells.size(), names_.size());
    }
    record_.Clear();
    for (const auto& [cell, column] : wanted_) {
      if (splitter_.separator() == ',' || !SetLocalNumber(*column, cells[cell])) {
        record_.SetCell(*column, cells[cell]);
      }
    }
    collector_.Take(record_);
  }

  // Where commas do not separate cells, they may be decimal marks, and points may mark thousands.
  bool SetLocalNumber(const Column& column, std::string_view cell) {
    const bool is_length = column.field == Field::kPrompt || column.field == Field::kOutput;
    const std::size_t mark = cell.find_last_of(".,");
    if (mark == std::string_view::npos || !(is_length || column.field == Field::kTime))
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
  Record record_;
};

}  // namespace

bool ReadCsv(std::string_view header, Lines& lines, Collector& collector) {
  for (const char separator : {',', ';', '\t', '|'}) {
    if (!Contains(header, separator)) continue;
    CsvReader reader(separator, collector);
    if (!reader.ReadHeader(header)) continue;
    reader.ReadRows(lines);
    return true;
  }
  return false;
}

}  // namespace kvsim
