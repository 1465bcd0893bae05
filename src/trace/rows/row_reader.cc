#include "trace/rows/row_reader.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "base/text.h"

namespace kvsim::internal {
namespace {

Nanos DurationOf(const Record& record, Field field) {
  if (!record.Has(field)) return 0;
  const Value& value = record[field];
  const double nanos =
      value.ToReal() * static_cast<double>(value.column->unit.value_or(kMillisecond));
  if (nanos < 0 || nanos > static_cast<double>(kMaxTime)) value.Reject("from 0 to 73 years");
  return std::llrint(nanos);
}

// Nothing depends on a measured time, so one that makes no sense is passed over.
std::optional<Nanos> MeasuredDuration(std::optional<double> value, std::optional<Nanos> unit) {
  if (!value || !unit) return std::nullopt;
  const double nanos = *value * static_cast<double>(*unit);
  return nanos > 0 && nanos <= static_cast<double>(kMaxTime) ? std::optional(std::llrint(nanos))
                                                             : std::nullopt;
}

std::optional<Nanos> MeasuredIn(const Record& record, Field field) {
  if (!record.Has(field)) return std::nullopt;
  const Column& column = *record[field].column;
  return MeasuredDuration(record[field].ToRealIfNumber(),
                          column.is_chosen ? column.unit.value_or(kMillisecond) : column.unit);
}

void ReadClientChoices(const Record& record, TraceRow& row) {
  const auto has = [&record](Field field) {
    return record.Has(field) && (!record[field].column->is_guess || record[field].ToRealIfNumber());
  };
  if (has(Field::kMaxTokens)) {
    // Some clients write -1 for "no cap".
    row.max_tokens = std::clamp<Tokens>(
        record[Field::kMaxTokens].ToInteger(-1, std::int64_t{1} << 53), 0, kMaxTokens);
  }
  if (has(Field::kSamples)) {
    row.samples = record[Field::kSamples].ToInteger(1, kMaxSamples);
    // An API's usage counts all the samples together.
    const bool is_sum = record.Has(Field::kOutput) && record[Field::kOutput].column->is_guess &&
                        record[Field::kOutput].column->name.ends_with("usage.completion_tokens") &&
                        !Contains(record[Field::kOutput].column->name, "gen_ai");
    if (is_sum) row.output = CeilDiv(row.output, row.samples);
  }
  if (has(Field::kPriority)) {
    using Limits = std::numeric_limits<std::int32_t>;
    row.priority =
        static_cast<std::int32_t>(record[Field::kPriority].ToInteger(Limits::min(), Limits::max()));
  }
}

void ReadLinks(Record& record, const Columns& columns, TraceRow& row) {
  row.session = record.Label(Field::kSession);
  if (columns.Knows(Field::kParent) || columns.Knows(Field::kWaitFor))
    row.id = record.Label(Field::kId);
  row.parent = record.Label(Field::kParent);
  row.wait_for = record.List(Field::kWaitFor);
  row.waits_for_last_turn = columns.format()->turns_wait && row.wait_for.empty();
  row.delay = DurationOf(record, Field::kDelay) + DurationOf(record, Field::kToolWait);
}

}  // namespace

RowReader::RowReader(const ReadOptions& options)
    : options_(options), times_(options.time_unit), block_size_(options.block_size) {
  if (block_size_ && (*block_size_ < 1 || *block_size_ > kMaxTokens)) {
    Fail("--trace-block-size must be from 1 to %d", kMaxTokens);
  }
  if (options.time_unit.value_or(1) < 1) Fail("--time-unit must be 1 ns or more");
}

void RowReader::Read(Record& record, const Columns& columns, TraceRow& row) {
  if (record.Has(Field::kTime)) {
    row.time = times_.Read(record[Field::kTime], *columns.format());
  } else if (record.Has(Field::kEndTime)) {
    const std::optional<Nanos> latency = MeasuredIn(record, Field::kLatency);
    if (latency || record[Field::kEndTime].column->is_chosen || !columns.format()->event.empty()) {
      const double end = times_.Read(record[Field::kEndTime], *columns.format());
      row.time =
          end - static_cast<double>(latency.value_or(0)) / static_cast<double>(times_.unit());
    }
  }
  row.hash_ids = record.List(Field::kHashIds);
  if (record.HasAnyFrom(Field::kBlockSize, Field::kPrefixTokens)) ReadSharing(record, row);
  if (record.HasAnyFrom(Field::kSession, Field::kToolWait)) ReadLinks(record, columns, row);
  if (record.HasAnyFrom(Field::kPriority, Field::kSamples)) ReadClientChoices(record, row);
  if (record.Has(Field::kId) || record.HasAnyFrom(Field::kTenant, Field::kResponse))
    ReadNames(record, row);
}

void RowReader::ReadMeasuredTimes(const Record& record, TraceRow& row) {
  const auto since_arrival = [&](Field field) -> std::optional<Nanos> {
    if (!row.time || !record.Has(Field::kTime) || !record.Has(field)) return std::nullopt;
    const std::optional<double> time = times_.ReadBeside(record[field]);
    return time ? MeasuredDuration(*time - *row.time, times_.unit()) : std::nullopt;
  };
  row.latency = MeasuredIn(record, Field::kLatency);
  if (!row.latency) row.latency = since_arrival(Field::kEndTime);
  row.ttft = MeasuredIn(record, Field::kTtft);
  if (!row.ttft) {
    row.ttft = since_arrival(Field::kFirstTokenTime);
    // For a reply that is not streamed, gateways give its end as its first token's time.
    if (row.latency && row.ttft >= row.latency && row.output > 1) row.ttft.reset();
  }
  if (!row.latency && row.ttft && record.Has(Field::kTokenGaps)) {
    row.latency = std::min(kMaxTime, *row.ttft + MeasuredIn(record, Field::kTokenGaps).value_or(0));
  }
}

void RowReader::ReadSharing(Record& record, TraceRow& row) {
  if (record.Has(Field::kBlockSize) && !options_.block_size) {
    const Tokens size = record[Field::kBlockSize].ToCount();
    if (size == 0 || size != block_size_.value_or(size)) {
      record[Field::kBlockSize].Reject("above 0, and the same in every row");
    }
    block_size_ = size;
  }

  spans_.clear();
  const std::span<const std::uint64_t> pairs = record.List(Field::kSpans);
  if (pairs.size() % 2 != 0) record[Field::kSpans].Reject("pairs of an id and an end");
  for (std::size_t i = 0; i < pairs.size(); i += 2) {
    spans_.push_back({pairs[i], static_cast<Tokens>(pairs[i + 1])});
  }
  if (record.Has(Field::kPrefixGroup) && record.Has(Field::kPrefixTokens)) {
    const Tokens tokens = std::min(record[Field::kPrefixTokens].ToCount(), row.prompt);
    if (tokens > 0) spans_ = {{record[Field::kPrefixGroup].ToLabel(), tokens}};
  }
  row.spans = spans_;
  // Spans are the whole truth, but the prompts' own ids are all that --no-reuse-outputs may use.
  if (!options_.reuse_outputs && !row.hash_ids.empty()) row.spans = {};

  row.token_ids = record.List(Field::kPromptIds);
  if (std::ssize(row.token_ids) > row.prompt) {
    Fail("%s has %d token ids for a prompt of %d tokens", record[Field::kPromptIds].column->name,
         row.token_ids.size(), row.prompt);
  }
  if (std::ssize(row.token_ids) == row.prompt && record.Has(Field::kOutputIds)) {
    const std::span<const std::uint64_t> output = record.List(Field::kOutputIds);
    tokens_.assign(row.token_ids.begin(), row.token_ids.end());
    tokens_.insert(tokens_.end(), output.begin(),
                   output.begin() + std::min<Tokens>(std::ssize(output), row.output));
    row.token_ids = tokens_;
  } else if (!row.token_ids.empty() && std::ssize(row.token_ids) < row.prompt) {
    has_partial_ids_ = true;
  }
}

void RowReader::ReadNames(const Record& record, TraceRow& row) {
  for (const Field field : {Field::kId, Field::kResponse, Field::kSpan}) {
    if (row.name.empty()) row.name = NameIn(record, field);
  }
  row.tenant = NameIn(record, Field::kTenant);
  row.cache_salt = NameIn(record, Field::kCacheSalt);
  row.adapter = NameIn(record, Field::kAdapter);
  // In a table of prompts, a column called "user" may hold what the user said.
  constexpr std::size_t kLongestName = 256;
  const auto is_prose = [](std::string_view name) {
    return name.size() > kLongestName || std::ranges::count(name, ' ') > 3;
  };
  if (is_prose(row.tenant)) row.tenant = {};
  if (is_prose(row.name)) row.name = {};
}

std::string_view RowReader::NameIn(const Record& record, Field field) {
  if (!record.Has(field) || record[field].kind == Value::Kind::kList) return {};
  if (record[field].kind == Value::Kind::kText) return record[field].text;
  return numbers_[static_cast<std::size_t>(field)] = record[field].ToText();
}

}  // namespace kvsim::internal
