#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kvsim/error.h"
#include "kvsim/trace_builder.h"
#include "kvsim/trace_reader.h"
#include "trace/rows/columns.h"
#include "trace/rows/formats.h"
#include "trace/rows/record.h"
#include "trace/rows/time_reader.h"

namespace kvsim::internal {

// What the rows nested in a JSON document take from it.
struct RowContext {
  double time_offset = 0;  // in the trace's unit
  std::int32_t scope = 0;
  std::optional<Nanos> wait;  // after the last turn of its session has ended
};

// Gives the records of all a trace's files their meaning, and gathers them into a Trace. The
// readers know syntax only. All methods throw Error.
class Collector {
 public:
  explicit Collector(const ReadOptions& options);

  void BeginFile(const std::string& name);

  // The format of a file whose first row has these keys, and how to find its columns, which stays
  // valid. Until the file has given a request, this may be called again.
  Columns& Recognise(const std::vector<std::string>& keys);
  Columns& UseFormat(const Format& format);
  const Format& format() const { return *format_; }
  bool file_has_requests() const { return file_has_requests_; }

  // Runs `read`, which may call Take. An Error from it is a fault of that row, which
  // --skip-bad-rows counts and passes over.
  template <typename Read>
  void AtLine(std::int64_t line, const Read& read) {
    line_ = line;
    try {
      read();
    } catch (const Error& error) {
      if (!skips_bad_rows_) throw;
      CountBadRow(error);
    }
  }
  // For a fault that leaves the rows after it unreadable.
  void StopSkippingBadRows() { skips_bad_rows_ = false; }
  void Take(Record& record, const RowContext& context = {});
  void Expect(double share) { builder_.Expect(share); }
  void CountFailed(std::int64_t requests) { failed_ += requests; }
  void Warn(std::string_view warning);
  // A number that no other call returns, for a scope or a session.
  std::int32_t NewLabel() { return ++labels_; }

  Trace Finish();

 private:
  void CountBadRow(const Error& error);
  bool IsWanted(const Record& record);
  Tokens UnstatedLength(Record& record, Field field, Field ids) const;
  bool ReadLengths(Record& record, TraceRow& row);
  void AddCachedInput(const Record& record, TraceRow& row);
  void ReadSharing(Record& record, TraceRow& row);
  void ReadLinks(Record& record, TraceRow& row) const;
  double TimeFromEnd(const Record& record);
  ModelCount& CountOf(const Value& model);
  std::string ModelList() const;
  void CheckSomethingWasRead() const;
  void Describe(Trace& trace);

  const ReadOptions& options_;
  bool skips_bad_rows_ = options_.skip_bad_rows;
  TraceBuilder builder_;
  TimeReader times_;
  const Format* format_ = nullptr;
  const Format* first_format_ = nullptr;  // to give a request
  std::deque<Columns> columns_;           // one for each format met
  std::optional<Tokens> block_size_;

  std::string file_;
  std::int64_t line_ = 0;
  bool file_has_requests_ = false;
  bool added_cached_input_ = false;
  std::int64_t failed_ = 0;
  std::int64_t bad_ = 0;
  std::string first_fault_;
  std::int32_t labels_ = 0;
  std::vector<ModelCount> models_;
  absl::flat_hash_map<std::uint64_t, std::size_t> model_places_;
  std::vector<std::string> warnings_;

  TraceRow blank_row_;
  std::vector<TokenSpan> spans_;  // of the current row
  std::vector<std::uint64_t> tokens_;
};

}  // namespace kvsim::internal
