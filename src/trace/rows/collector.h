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
#include "trace/assemble/pending_trace.h"
#include "trace/rows/columns.h"
#include "trace/rows/formats.h"
#include "trace/rows/record.h"
#include "trace/rows/row_reader.h"
#include "trace/rows/usage.h"
#include "trace/text/chat_parser.h"

namespace kvsim::internal {

// What the rows nested in a JSON document take from it.
struct RowContext {
  double time_offset = 0;  // in the trace's unit
  std::int32_t scope = 0;
  std::optional<Nanos> wait;  // after the last turn of its session has ended
};

// A file, or a row, that has no request at all, as a tool's summary beside its trace has not.
class NotATrace : public Error {
 public:
  using Error::Error;
};

// Gives the records of all a trace's files their meaning, and gathers them into a Trace. The
// readers know syntax only. All methods throw Error.
class Collector {
 public:
  explicit Collector(const ReadOptions& options);

  void BeginFile(const std::string& name);
  // Throws NotATrace if nothing in the file was a request.
  void EndFile();
  void ForgetFile();

  // The format of a file whose first row has these keys, and how to find its columns, which stays
  // valid. Until the file has given a request, this may be called again.
  Columns& Recognise(const std::vector<std::string>& keys);
  Columns& UseFormat(const Format& format);
  Columns& columns() { return *columns_; }
  const Format& format() const { return *columns_->format(); }
  // That were requests, whether served, failed or bad.
  std::int64_t rows() const { return pending_.requests + failed_ + bad_; }
  bool file_has_requests() const { return file_has_requests_; }

  // Runs `read`, which may call Take. An Error from it is a fault of that row, which
  // --skip-bad-rows counts and passes over.
  template <typename Read>
  void AtLine(std::int64_t line, const Read& read) {
    line_ = line;
    try {
      read();
    } catch (const NotATrace&) {
      throw;
    } catch (const Error& error) {
      if (!skips_bad_rows_) throw;
      CountBadRow(error);
    }
  }
  // For a fault that leaves the rows after it unreadable.
  void StopSkippingBadRows() { skips_bad_rows_ = false; }
  void Take(Record& record, const RowContext& context = {});
  void Expect(double share) { ExpectRows(pending_, share); }
  // For a file that lists only some of its requests, so that its times give too light a load.
  void DropTimes(std::string_view reason) { untimed_reason_ = reason; }
  void Assume(std::string note) { notes_.push_back(std::move(note)); }
  void Warn(std::string_view warning);
  // A number that no other call returns, for a scope or a session.
  std::int32_t NewLabel() { return ++labels_; }

  Trace Finish();

 private:
  void CountBadRow(const Error& error);
  bool IsWanted(const Record& record);
  void CountIfUnknown(std::string_view event);
  void AddHistory(const Record& record, RowUsage& usage);
  const Conversation* ReadText(Record& record, RowUsage& usage);
  void PassOver(const Record& record, const RowUsage& usage, bool has_text);
  void AddRequest(Record& record, const RowContext& context, const RowUsage& usage,
                  const Conversation* text, bool is_served);
  void CheckFormat();
  ModelCount& CountOf(const Value& model);
  std::string ModelList() const;
  void CheckSomethingWasRead() const;
  void Describe(Trace& trace);

  const ReadOptions& options_;
  bool skips_bad_rows_ = options_.skip_bad_rows;
  PendingTrace pending_;
  RowReader rows_;
  ChatParser chat_;
  TraceRow blank_row_;
  std::deque<Columns> all_columns_;  // one for each format met
  Columns* columns_ = nullptr;
  const Format* first_format_ = nullptr;  // to give a request
  std::int32_t labels_ = 0;

  // Of the current file.
  std::string file_;
  std::int64_t line_ = 0;
  bool file_has_requests_ = false;
  std::int64_t failed_before_file_ = 0;
  std::int64_t other_rows_ = 0;  // that are no requests, before the first that is
  std::string other_row_fault_;  // of the first of those
  std::optional<absl::flat_hash_map<std::uint64_t, Tokens>> histories_;  // by session

  // For the account of how the trace was read.
  bool added_cached_input_ = false;
  std::int64_t failed_ = 0;
  std::int64_t failed_at_work_ = 0;
  std::int64_t bad_ = 0;
  std::string first_fault_;
  std::int64_t unknown_events_ = 0;
  std::string first_unknown_event_;
  std::string untimed_reason_;
  std::vector<ModelCount> models_;
  absl::flat_hash_map<std::uint64_t, std::size_t> model_places_;
  std::vector<std::string> notes_;
  std::vector<std::string> warnings_;
};

}  // namespace kvsim::internal
