#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kvsim/trace_builder.h"
#include "kvsim/trace_reader.h"
#include "trace/rows/columns.h"
#include "trace/rows/record.h"
#include "trace/rows/time_reader.h"

namespace kvsim::internal {

// Reads all of a request but its lengths and its text out of a record. It remembers what the rows
// of a trace must agree on. All methods throw Error.
class RowReader {
 public:
  explicit RowReader(const ReadOptions& options);

  // `row` has its lengths. It stays valid until the next call, while the record does.
  void Read(Record& record, const Columns& columns, TraceRow& row);
  // The times that the real server took, for a request that it served to the end.
  void ReadMeasuredTimes(const Record& record, TraceRow& row);

  const TimeReader& times() const { return times_; }
  std::optional<Tokens> block_size() const { return block_size_; }  // as stated
  bool has_partial_ids() const { return has_partial_ids_; }

 private:
  void ReadSharing(Record& record, TraceRow& row);
  void ReadNames(const Record& record, TraceRow& row);
  std::string_view NameIn(const Record& record, Field field);

  const ReadOptions& options_;
  TimeReader times_;
  std::optional<Tokens> block_size_;
  bool has_partial_ids_ = false;

  // Of the current row.
  std::vector<TokenSpan> spans_;
  std::vector<std::uint64_t> tokens_;
  std::array<std::string, kFieldNames.size()> numbers_;  // names that the row has as numbers
};

}  // namespace kvsim::internal
