#include "trace/rows/collector.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"
#include "trace/assemble/pending_trace.h"

namespace kvsim::internal {
namespace {

constexpr std::int64_t kNewestVersion = 1;

bool IsFailure(const Value& status) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"fail", "error", "abort", "cancel", "time", "incomplete", "reject", "false"});
  if (status.kind != Value::Kind::kText) return status.ToReal() >= 400;
  if (const auto code = WholeNumber(status.text)) return *code >= 400;
  return std::ranges::any_of(kWords, [&](std::string_view word) {
    return EqualsIgnoreCase(status.text.substr(0, word.size()), word);
  });
}

bool IsSet(const Value& flag) {
  if (flag.kind == Value::Kind::kList) return !flag.list.empty();
  if (flag.kind != Value::Kind::kText) return flag.ToReal() != 0;
  return !EqualsIgnoreCase(flag.text, "false") && !EqualsIgnoreCase(flag.text, "none");
}

bool HasFailed(const Record& record) {
  return (record.Has(Field::kStatus) && IsFailure(record[Field::kStatus])) ||
         (record.Has(Field::kError) && IsSet(record[Field::kError]));
}

Nanos DurationOf(const Record& record, Field field) {
  if (!record.Has(field)) return 0;
  const Value& value = record[field];
  const double nanos =
      value.ToReal() * static_cast<double>(value.column->unit.value_or(kMillisecond));
  if (nanos < 0 || nanos > static_cast<double>(kMaxTime)) value.Reject("from 0 to 73 years");
  return std::llrint(nanos);
}

void ReadClientChoices(const Record& record, TraceRow& row) {
  if (record.Has(Field::kMaxTokens)) {
    // Some clients write -1 for "no cap".
    row.max_tokens = std::clamp<Tokens>(
        record[Field::kMaxTokens].ToInteger(-1, std::int64_t{1} << 53), 0, kMaxTokens);
  }
  if (record.Has(Field::kSamples)) row.samples = record[Field::kSamples].ToInteger(1, kMaxSamples);
  if (record.Has(Field::kPriority)) {
    using Limits = std::numeric_limits<std::int32_t>;
    row.priority =
        static_cast<std::int32_t>(record[Field::kPriority].ToInteger(Limits::min(), Limits::max()));
  }
}

std::optional<std::uint64_t> LabelIn(const Record& record, Field field) {
  return record.Has(field) ? std::optional(record[field].ToLabel()) : std::nullopt;
}

}  // namespace

Collector::Collector(const ReadOptions& options)
    : options_(options), times_(options.time_unit), block_size_(options.block_size) {
  if (block_size_ && (*block_size_ < 1 || *block_size_ > kMaxTokens)) {
    Fail("--trace-block-size must be from 1 to %d", kMaxTokens);
  }
  if (options.time_unit.value_or(1) < 1) Fail("--time-unit must be 1 ns or more");
  // A fault in these is no fault of a file.
  if (!options.format.empty() || !options.columns.empty()) Recognise({});
}

void Collector::BeginFile(const std::string& name) {
  builder_.BeginFile(name);
  file_ = name;
  file_has_requests_ = false;
}

Columns& Collector::Recognise(const std::vector<std::string>& keys) {
  return UseFormat(RecogniseFormat(keys, options_.format));
}

Columns& Collector::UseFormat(const Format& format) {
  format_ = &format;
  const auto known = std::ranges::find(columns_, &format, &Columns::format);
  return known != columns_.end() ? *known : columns_.emplace_back(format, options_.columns);
}

void Collector::CountBadRow(const Error& error) {
  if (bad_++ == 0) first_fault_ = absl::StrFormat("%s:%d: %s", file_, line_, error.what());
}

void Collector::Warn(std::string_view warning) {
  if (std::ranges::count(warnings_, warning) == 0) warnings_.emplace_back(warning);
}

void Collector::Take(Record& record, const RowContext& context) {
  const bool may_be_unwanted =
      !format_->event.empty() || !options_.model.empty() || record.Has(Field::kVersion);
  if (may_be_unwanted && !IsWanted(record)) return;
  // Copying is several times as fast as the loop that the compiler makes to zero a row.
  TraceRow row = blank_row_;
  row.scope = context.scope;
  row.line = line_;
  if (HasFailed(record) || !ReadLengths(record, row)) {
    ++failed_;
    return;
  }
  if (first_format_ != nullptr && !file_has_requests_ && format_->name != first_format_->name) {
    Fail("this file is in the %s format and an earlier one in %s; `kvsim trace convert` each first",
         format_->name, first_format_->name);
  }
  if (record.Has(Field::kTime)) {
    row.time = times_.Read(record[Field::kTime], *format_) + context.time_offset;
  } else if (record.Has(Field::kEndTime)) {
    row.time = TimeFromEnd(record);
  }
  row.hash_ids = record.List(Field::kHashIds);
  if (record.HasAnyFrom(Field::kBlockSize, Field::kPrefixTokens)) ReadSharing(record, row);
  if (record.HasAnyFrom(Field::kSession, Field::kToolWait)) ReadLinks(record, row);
  if (record.HasAnyFrom(Field::kPriority, Field::kSamples)) ReadClientChoices(record, row);
  std::string name;
  std::string tenant;
  if (record.Has(Field::kId)) row.name = name = record[Field::kId].ToText();
  if (record.Has(Field::kTenant)) row.tenant = tenant = record[Field::kTenant].ToText();
  if (record.Has(Field::kTtft)) row.ttft = DurationOf(record, Field::kTtft);
  if (record.Has(Field::kLatency)) row.latency = DurationOf(record, Field::kLatency);
  if (context.wait) {
    row.waits_for_last_turn = true;
    row.delay = *context.wait;
  }
  builder_.Add(row);
  if (record.Has(Field::kModel)) ++CountOf(record[Field::kModel]).requests;
  if (first_format_ == nullptr) first_format_ = format_;
  file_has_requests_ = true;
}

bool Collector::IsWanted(const Record& record) {
  if (record.Has(Field::kVersion) && record[Field::kVersion].ToCount() > kNewestVersion) {
    Fail("a newer kvsim wrote this trace; upgrade to read it");
  }
  if (!format_->event.empty()) {
    if (!record.Has(Field::kEvent) || record[Field::kEvent].ToText() != format_->event)
      return false;
  }
  if (options_.model.empty()) return true;
  return record.Has(Field::kModel) && CountOf(record[Field::kModel]).name == options_.model;
}

Tokens Collector::UnstatedLength(Record& record, Field field, Field ids) const {
  if (record.Has(ids) || format_->failures_lack_lengths) return std::ssize(record.List(ids));
  if (const Column* column = std::ranges::find(columns_, format_, &Columns::format)->Met(field)) {
    Fail("%s is missing", column->name);
  }
  Fail("no key gives the %s length in tokens; if this is a trace, name one with --columns %s=NAME",
       FieldName(field), FieldName(field));
}

// Returns false for a request that had no prompt or gave no output.
inline bool Collector::ReadLengths(Record& record, TraceRow& row) {
  const auto length = [&](Field field, Field ids) {
    return record.Has(field) ? record[field].ToCount() : UnstatedLength(record, field, ids);
  };
  row.prompt = length(Field::kPrompt, Field::kPromptIds);
  row.output = length(Field::kOutput, Field::kOutputIds);
  if (record.Has(Field::kPrefixTokens)) row.prompt += record[Field::kPrefixTokens].ToCount();
  if (record.HasAnyFrom(Field::kCacheRead, Field::kCacheWrite)) AddCachedInput(record, row);
  return row.prompt > 0 && row.output > 0;
}

// Anthropic's input_tokens leaves out what its cache read and wrote. A prompt_tokens beside the
// same keys, as gateways write it, is already the sum.
void Collector::AddCachedInput(const Record& record, TraceRow& row) {
  if (!record.Has(Field::kPrompt) ||
      !PlainName(record[Field::kPrompt].column->name).ends_with("inputtokens")) {
    return;
  }
  for (const Field field : {Field::kCacheRead, Field::kCacheWrite}) {
    if (record.Has(field)) row.prompt += record[field].ToCount();
  }
  added_cached_input_ = true;
}

double Collector::TimeFromEnd(const Record& record) {
  const double end = times_.Read(record[Field::kEndTime], *format_);
  return end - static_cast<double>(DurationOf(record, Field::kLatency)) /
                   static_cast<double>(times_.unit());
}

void Collector::ReadSharing(Record& record, TraceRow& row) {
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
    const Tokens tokens = record[Field::kPrefixTokens].ToCount();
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
    Warn("some prompts have ids for only their first tokens, so reuse may be understated");
  }
}

void Collector::ReadLinks(Record& record, TraceRow& row) const {
  row.session = LabelIn(record, Field::kSession);
  row.id = LabelIn(record, Field::kId);
  row.parent = LabelIn(record, Field::kParent);
  row.wait_for = record.List(Field::kWaitFor);
  row.waits_for_last_turn = format_->turns_wait && row.wait_for.empty();
  row.delay = DurationOf(record, Field::kDelay) + DurationOf(record, Field::kToolWait);
}

ModelCount& Collector::CountOf(const Value& model) {
  const auto [place, is_new] = model_places_.try_emplace(model.ToLabel(), models_.size());
  if (is_new) models_.push_back({.name = model.ToText()});
  return models_[place->second];
}

std::string Collector::ModelList() const {
  constexpr std::size_t kMostShown = 8;
  std::vector<std::string> names;
  for (const ModelCount& model : std::span(models_).first(std::min(models_.size(), kMostShown))) {
    names.push_back(absl::StrFormat("%.80s", model.name));
  }
  if (models_.size() > kMostShown) names.emplace_back("...");
  return names.empty() ? "none" : absl::StrJoin(names, ", ");
}

void Collector::CheckSomethingWasRead() const {
  if (first_format_ != nullptr) return;
  if (bad_ > 0) Fail("%s (and no other row is good)", first_fault_);
  if (failed_ > 0) Fail("%s: every request failed or is empty", file_);
  if (!options_.model.empty()) {
    Fail("%s: no request is for --trace-model %s; the trace names %s", file_, options_.model,
         ModelList());
  }
  Fail("%s:1: the trace has no requests", file_);
}

Trace Collector::Finish() {
  CheckSomethingWasRead();
  for (const std::string& name : UseFormat(*first_format_).Unmet()) {
    Fail("%s:1: --columns names \"%s\", which the trace does not have", file_, name);
  }
  Trace trace = builder_.Finish({.time_unit = times_.unit(),
                                 .block_size = block_size_,
                                 .usual_block_size = format_->block_size,
                                 .link_turns = format_->turns_continue,
                                 .reuse_outputs = options_.reuse_outputs,
                                 .skip_bad_rows = options_.skip_bad_rows});
  Describe(trace);
  return trace;
}

void Collector::Describe(Trace& trace) {
  trace.format = format_->name;
  trace.skipped += failed_ + bad_;
  std::erase_if(models_, [](const ModelCount& model) { return model.requests == 0; });
  trace.models = models_;

  std::vector<std::string> notes = {times_.assumption(), std::string(format_->note)};
  if (trace.block_size && block_size_) {
    notes.push_back(absl::StrFormat("a hash id stands for %d tokens", *block_size_));
  }
  if (trace.files.size() > 1 && format_->nesting != Nesting::kConversation) {
    notes.emplace_back("the files share one clock and one set of ids");
  }
  if (added_cached_input_) {
    notes.emplace_back("a prompt is its input tokens plus those that the cache read and wrote");
  }
  if (failed_ > 0)
    notes.push_back(absl::StrFormat("skipped %s", FormatCount(failed_, "failed or empty request")));
  std::erase(notes, "");
  trace.assumptions.insert(trace.assumptions.begin(), notes.begin(), notes.end());

  if (!times_.warning().empty()) Warn(times_.warning());
  if (bad_ > 0) Warn(BadRowsWarning(bad_, first_fault_));
  if (models_.size() > 1) {
    Warn(absl::StrFormat("the trace mixes %d models (%s); --trace-model NAME keeps one",
                         models_.size(), ModelList()));
  }
  trace.warnings.insert(trace.warnings.end(), warnings_.begin(), warnings_.end());
}

}  // namespace kvsim::internal
