#include "trace/rows/collector.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"
#include "trace/input/trace_files.h"
#include "trace/reuse.h"

namespace kvsim::internal {
namespace {

constexpr std::int64_t kNewestVersion = 1;

// The kinds of span that are around a model's call or beside it, and may carry its counts.
bool IsOtherSpan(std::string_view kind) {
  constexpr auto kKinds = std::to_array<std::string_view>(
      {"invoke_agent", "create_agent", "invoke_workflow", "execute_tool", "embeddings", "embedding",
       "retrieval", "agent", "chain", "tool", "retriever", "reranker", "guardrail", "evaluator",
       "prompt"});
  return std::ranges::any_of(
      kKinds, [kind](std::string_view other) { return EqualsIgnoreCase(kind, other); });
}

// The completions API takes token ids in place of text.
bool IsIdList(std::string_view text) {
  return text.starts_with('[') && text.size() > 2 &&
         text.find_first_not_of("[], \n0123456789") == std::string_view::npos;
}

// As SGLang logs a long text at level 2: its first and last 1,024 characters.
bool LacksItsMiddle(std::string_view text) {
  constexpr std::ptrdiff_t kKept = 2048;
  if (std::ssize(text) > 4 * kKept + 5 || !Contains(text, "...")) return false;
  const std::ptrdiff_t characters =
      std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
  return characters == kKept + 3 || characters == kKept + 5;
}

// What `trace convert` has noted of the source.
void ReadConversionMarks(const Record& record, Trace& trace) {
  if (record.Text(Field::kClock) == "exact") trace.clock = TraceClock::kExact;
  if (record.Text(Field::kClock) == "paced") trace.clock = TraceClock::kPaced;
  for (const SharingSource source :
       {SharingSource::kText, SharingSource::kCachedTokens, SharingSource::kSessions}) {
    if (record.Text(Field::kSharing) == SharingName(source)) trace.sharing_source = source;
  }
}

}  // namespace

Collector::Collector(const ReadOptions& options) : options_(options), rows_(options) {
  // A fault in these is no fault of a file.
  if (!options.format.empty() || !options.columns.empty()) Recognise({});
}

void Collector::BeginFile(const std::string& name) {
  internal::BeginFile(pending_, name);
  file_ = name;
  file_has_requests_ = false;
  failed_before_file_ = failed_ + bad_;
  other_rows_ = 0;
  other_row_fault_.clear();
  histories_.reset();
}

void Collector::EndFile() {
  if (!file_has_requests_ && other_rows_ > 0 && failed_ + bad_ == failed_before_file_) {
    throw NotATrace(other_row_fault_);
  }
}

void Collector::ForgetFile() {
  pending_.trace.files.pop_back();
  pending_.file_starts.pop_back();
}

Columns& Collector::Recognise(const std::vector<std::string>& keys) {
  const Format& format = RecogniseFormat(keys, options_.format);
  if (!format.refusal.empty()) throw NotATrace(absl::StrFormat("%s:1: %s", file_, format.refusal));
  if (format.name == "blis" && !keys.empty() && !histories_ && TurnsAccumulate(file_)) {
    histories_.emplace();
    Assume(
        "by the header beside the file, a turn's input_tokens are added to its session's history");
  }
  return UseFormat(format);
}

Columns& Collector::UseFormat(const Format& format) {
  const auto known = std::ranges::find(all_columns_, &format, &Columns::format);
  columns_ =
      known != all_columns_.end() ? &*known : &all_columns_.emplace_back(format, options_.columns);
  return *columns_;
}

void Collector::CountBadRow(const Error& error) {
  if (bad_++ == 0) first_fault_ = absl::StrFormat("%s:%d: %s", file_, line_, error.what());
}

void Collector::Warn(std::string_view warning) {
  if (std::ranges::count(warnings_, warning) == 0) warnings_.emplace_back(warning);
}

void Collector::Take(Record& record, const RowContext& context) {
  const bool may_be_unwanted = !format().event.empty() || !options_.model.empty() ||
                               record.HasAnyFrom(Field::kEvent, Field::kVersion);
  if (may_be_unwanted && !IsWanted(record)) return;
  const RowEnding ending = record.HasAnyFrom(Field::kStatus, Field::kResponseCacheHit)
                               ? EndingOf(record)
                               : RowEnding::kServed;
  if (ending == RowEnding::kNotServed) {
    ++failed_;
    return;
  }
  RowUsage usage = UsageOf(record);
  if (histories_ || record.Has(Field::kWholePrompt)) AddHistory(record, usage);
  const Conversation* const text =
      record.HasAnyFrom(Field::kMessages, Field::kText) ? ReadText(record, usage) : nullptr;
  // A request that failed is kept if it generated tokens, since it held memory as any other.
  const bool has_prompt = usage.prompt ? *usage.prompt > 0 : text != nullptr;
  const bool has_output =
      usage.output ? *usage.output > 0 : text != nullptr && !text->reply.empty();
  if (has_prompt && has_output) {
    AddRequest(record, context, usage, text, ending == RowEnding::kServed);
  } else if ((usage.prompt && usage.output) ||
             (ending == RowEnding::kFailed && (!format().has_other_rows || text != nullptr))) {
    ++failed_;
  } else {
    PassOver(record, usage, text != nullptr);
  }
}

bool Collector::IsWanted(const Record& record) {
  if (record.Has(Field::kVersion) && record[Field::kVersion].ToCount() > kNewestVersion) {
    Fail("a newer kvsim wrote this trace; upgrade to read it");
  }
  const std::string_view event = Trimmed(record.Text(Field::kEvent));
  if (format().event.empty() ? IsOtherSpan(event) : !EqualsIgnoreCase(event, format().event)) {
    if (!event.empty() || record.Has(Field::kPrompt)) CountIfUnknown(event);
    return false;
  }
  if (options_.model.empty()) return true;
  return record.Has(Field::kModel) && CountOf(record[Field::kModel]).name == options_.model;
}

// A kind of row that the format does not have may be a request, misspelt.
void Collector::CountIfUnknown(std::string_view event) {
  if (format().other_events.empty() || IsOtherSpan(event)) return;
  for (const auto other : absl::StrSplit(ToAbsl(format().other_events), ' ')) {
    if (EqualsIgnoreCase(event, {other.data(), other.size()})) return;
  }
  if (unknown_events_++ == 0)
    first_unknown_event_ = absl::StrFormat("%s:%d: \"%.40s\"", file_, line_, event);
}

void Collector::AddHistory(const Record& record, RowUsage& usage) {
  const bool is_whole = record.Has(Field::kWholePrompt);
  if (!histories_ && Contains(record[Field::kWholePrompt].column->name, "reset")) {
    Fail(
        "input_tokens_reset shows that input_tokens are only what each turn adds; put the trace's "
        "YAML header beside it");
  }
  if (!histories_ || !usage.prompt || !record.Has(Field::kSession)) return;
  Tokens& history = (*histories_)[record[Field::kSession].ToLabel()];
  if (history > 0 && !is_whole && record.Has(Field::kPrompt))
    usage.prompt = history + record[Field::kPrompt].ToCount();
  history = std::min(*usage.prompt + usage.output.value_or(0), 2 * kMaxTokens);
}

// Null if the row has no text to go by, or has ids, which are better.
const Conversation* Collector::ReadText(Record& record, RowUsage& usage) {
  if (record.Has(Field::kHashIds) || record.HasAnyFrom(Field::kSpans, Field::kPromptIds))
    return nullptr;
  const std::string_view completion = record.Text(Field::kText);
  if (IsIdList(completion)) {
    record.SetText(OwnColumn(Field::kPromptIds), completion);
    usage = UsageOf(record);
    return nullptr;
  }
  if (format().name == "sglang" && LacksItsMiddle(completion)) return nullptr;
  const std::string_view messages = record.Text(Field::kMessages);
  const Conversation* const text =
      chat_.Parse({.system = record.Text(Field::kSystem),
                   .tools = record.Text(Field::kTools),
                   .messages = messages.empty() ? completion : messages,
                   .is_completion = messages.empty(),
                   .reply = record.Text(Field::kReply),
                   .has_reasoning = usage.has_reasoning});
  if (text == nullptr) return nullptr;
  // Gateways write zeros for a stream that gave them no counts.
  if (usage.prompt == 0 && usage.output == 0 && !text->reply.empty()) usage = {};
  if (options_.tokenizer && !usage.prompt && !usage.output && text->reply.empty() &&
      record.Has(Field::kMaxTokens)) {
    usage.output = record[Field::kMaxTokens].ToCount();
    Warn(
        "some requests have no reply and no counts, so each of those is taken to generate its "
        "max_tokens");
  }
  return text;
}

// For a row that lacks a length.
void Collector::PassOver(const Record& record, const RowUsage& usage, bool has_text) {
  constexpr std::int64_t kMostOtherRows = 1000;
  const bool has_length = usage.prompt || usage.output;
  const bool may_lack = format().failures_lack_lengths || has_text;
  if (may_lack && (has_length || file_has_requests_ || !format().event.empty())) {
    if (has_length || has_text || !format().has_other_rows) ++failed_;
    return;
  }
  const Field field = usage.prompt || has_text ? Field::kOutput : Field::kPrompt;
  const Column* const column = has_length || file_has_requests_ ? columns_->Met(field) : nullptr;
  const std::string fault =
      column != nullptr ? column->name + " is missing"
                        : absl::StrFormat(
                              "no key gives the %s length in tokens; if this is a trace, name one "
                              "with --columns %s=NAME%s",
                              FieldName(field), FieldName(field),
                              has_text || record.Has(Field::kText) ? ", or give --tokenizer" : "");
  if (has_length || file_has_requests_) Fail("%s", fault);
  // The file may be no trace at all, which only its end can tell.
  if (other_rows_++ == 0) other_row_fault_ = absl::StrFormat("%s:%d: %s", file_, line_, fault);
  if (other_rows_ > kMostOtherRows && !may_lack) throw NotATrace(other_row_fault_);
}

void Collector::CheckFormat() {
  if (first_format_ != nullptr && format().name != first_format_->name) {
    Fail("this file is in the %s format and an earlier one in %s; `kvsim trace convert` each first",
         format().name, first_format_->name);
  }
  if (!format().has_other_rows) failed_ += std::exchange(other_rows_, 0);
}

void Collector::AddRequest(Record& record, const RowContext& context, const RowUsage& usage,
                           const Conversation* text, bool is_served) {
  if (!file_has_requests_) CheckFormat();
  // Copying is several times as fast as the loop that the compiler makes to zero a row.
  TraceRow row = blank_row_;
  row.scope = context.scope;
  row.line = line_;
  row.prompt = usage.prompt.value_or(1);
  row.output = usage.output.value_or(1);
  if (usage.cached && usage.prompt) row.cached_tokens = std::min(*usage.cached, row.prompt);
  rows_.Read(record, *columns_, row);
  if (is_served && record.HasAnyFrom(Field::kEndTime, Field::kTtft))
    rows_.ReadMeasuredTimes(record, row);
  if (row.time) *row.time += context.time_offset;
  if (context.wait) {
    row.waits_for_last_turn = true;
    row.delay = *context.wait;
  }
  const RequestId id = AddRow(pending_, row);
  if (text != nullptr) {
    // A model's name is also how a client asks for an adapter.
    const std::string scope = absl::StrFormat("%d %s", pending_.trace.log.salts[id].value_or(-1),
                                              record.Text(Field::kModel));
    const std::string_view response =
        record.Text(record.Has(Field::kResponse) ? Field::kResponse : Field::kId);
    const std::string_view previous = record.Text(Field::kPreviousResponse);
    pending_.texts.Add(
        {.request = id,
         .has_prompt_count = usage.prompt.has_value(),
         .has_output_count = usage.output.has_value(),
         .response = response.empty() ? std::nullopt : std::optional(LabelOf(response)),
         .previous_response = previous.empty() ? std::nullopt : std::optional(LabelOf(previous))},
        *text, scope, format().elision);
  }
  if (record.Has(Field::kSpan)) {
    pending_.spans.push_back(
        {id, record[Field::kSpan].ToLabel(), record.Label(Field::kParentSpan)});
  }
  if (record.Has(Field::kModel)) ++CountOf(record[Field::kModel]).requests;
  added_cached_input_ |= usage.added_cached_input;
  if (!is_served) ++failed_at_work_;
  if (first_format_ == nullptr) {
    first_format_ = &format();
    ReadConversionMarks(record, pending_.trace);
  }
  file_has_requests_ = true;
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
  if (!untimed_reason_.empty()) {
    std::ranges::fill(pending_.times, std::numeric_limits<double>::quiet_NaN());
    Warn(untimed_reason_);
  }
  pending_.trace.log.utc_offset = rows_.times().utc_offset();
  Trace trace = FinishTrace(pending_,
                            {.time_unit = rows_.times().unit(),
                             .time_origin = rows_.times().origin_date(),
                             .block_size = rows_.block_size(),
                             .usual_block_size = format().block_size,
                             .link_turns = format().turns_continue,
                             .reuse_outputs = options_.reuse_outputs,
                             .skip_bad_rows = options_.skip_bad_rows},
                            {.tokenizer = options_.tokenizer, .show_text = options_.show_text});
  Describe(trace);
  return trace;
}

void Collector::Describe(Trace& trace) {
  trace.format = format().name;
  trace.skipped += failed_ + bad_ + unknown_events_;
  if (unknown_events_ > 0) {
    trace.warnings.push_back(
        absl::StrFormat("skipped %s of a type that %s does not have; the first: %s",
                        FormatCount(unknown_events_, "row"), trace.format, first_unknown_event_));
  }
  std::erase_if(models_, [](const ModelCount& model) { return model.requests == 0; });
  trace.models = models_;

  std::vector<std::string> notes = {rows_.times().assumption(), std::string(format().note)};
  if (trace.block_size && rows_.block_size() && trace.sharing_source == SharingSource::kIds) {
    notes.push_back(absl::StrFormat("a hash id stands for %d tokens", *trace.block_size));
  }
  if (trace.files.size() > 1 && format().nesting != Nesting::kConversation) {
    notes.emplace_back("the files share one clock and one set of ids");
  }
  if (added_cached_input_) {
    notes.emplace_back("a prompt is its input tokens plus those that the cache read and wrote");
  }
  if (failed_ > 0)
    notes.push_back(absl::StrFormat("skipped %s", FormatCount(failed_, "failed or empty request")));
  if (failed_at_work_ > 0) {
    notes.push_back(absl::StrFormat("kept %s that failed after generating tokens",
                                    FormatCount(failed_at_work_, "request")));
  }
  notes.insert(notes.end(), notes_.begin(), notes_.end());
  std::erase(notes, "");
  trace.assumptions.insert(trace.assumptions.begin(), notes.begin(), notes.end());

  if (!rows_.times().warning().empty()) Warn(rows_.times().warning());
  if (rows_.has_partial_ids() && trace.log.cached_tokens.empty()) {
    Warn("some prompts have ids for only their first tokens, so reuse may be understated");
  }
  if (bad_ > 0) Warn(BadRowsWarning(bad_, first_fault_));
  if (models_.size() > 1) {
    Warn(absl::StrFormat("the trace mixes %d models (%s); --trace-model NAME keeps one",
                         models_.size(), ModelList()));
  }
  trace.warnings.insert(trace.warnings.end(), warnings_.begin(), warnings_.end());
}

}  // namespace kvsim::internal
