#include "trace/rows/usage.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "base/text.h"
#include "trace/rows/formats.h"

namespace kvsim::internal {
namespace {

std::optional<Tokens> CountIn(const Record& record, Field field) {
  return record.Has(field) ? std::optional(record[field].ToCount()) : std::nullopt;
}

std::optional<Tokens> LengthIn(Record& record, Field count, Field ids) {
  if (record.Has(count)) return record[count].ToCount();
  return record.Has(ids) ? std::optional(std::ssize(record.List(ids))) : std::nullopt;
}

// Anthropic's input_tokens and Langfuse's details leave out what the cache read and wrote, and
// Langfuse's leave the reasoning out of the output. A prompt_tokens is always the sum.
void AddDetails(const Record& record, RowUsage& usage) {
  const std::optional<Tokens> read = CountIn(record, Field::kCacheRead);
  const Tokens written = CountIn(record, Field::kCacheWrite).value_or(0);
  const Tokens reasoning = CountIn(record, Field::kReasoning).value_or(0);
  usage.cached = read ? read : CountIn(record, Field::kCachedTokens);
  usage.has_reasoning = reasoning > 0;
  if (!record.Has(Field::kPrompt) || !usage.prompt) return;
  const Tokens aside = usage.cached.value_or(0) + written;
  if (aside + reasoning == 0) return;
  const std::string name = PlainName(record[Field::kPrompt].column->name);
  const bool is_total = CountIn(record, Field::kTotal) == *usage.prompt + usage.output.value_or(0);
  const bool is_detail = name.ends_with("usagedetailsinput") && !is_total;
  const bool is_anthropic =
      name.ends_with("inputtokens") && !Contains(name, "genai") && (read || written > 0);
  if (aside > 0 && (is_detail || (is_anthropic && !is_total) || usage.cached > usage.prompt)) {
    *usage.prompt += aside;
    usage.added_cached_input = true;
  }
  if (is_detail && usage.output) *usage.output += reasoning;
}

bool IsSet(const Value& flag) {
  if (flag.kind == Value::Kind::kList) return !flag.list.empty();
  if (flag.kind != Value::Kind::kText) return flag.ToReal() != 0;
  return !EqualsIgnoreCase(flag.text, "false") && !EqualsIgnoreCase(flag.text, "none");
}

RowEnding EndingOfStatus(const Value& status) {
  constexpr double kTimedOut = 408;
  constexpr double kClientLeft = 499;
  if (const std::optional<double> code = status.ToRealIfNumber()) {
    if (*code >= kClientLeft || *code == kTimedOut) return RowEnding::kFailed;
    return *code >= 400 ? RowEnding::kNotServed : RowEnding::kServed;
  }
  const auto opens_with = [&status](std::string_view word) {
    return status.kind == Value::Kind::kText &&
           EqualsIgnoreCase(status.text.substr(0, word.size()), word);
  };
  constexpr auto kFailures = std::to_array<std::string_view>(
      {"fail", "error", "abort", "cancel", "time", "incomplete", "false", "status_code_error"});
  if (opens_with("reject")) return RowEnding::kNotServed;
  return std::ranges::any_of(kFailures, opens_with) ? RowEnding::kFailed : RowEnding::kServed;
}

}  // namespace

RowUsage UsageOf(Record& record) {
  RowUsage usage{.prompt = LengthIn(record, Field::kPrompt, Field::kPromptIds),
                 .output = LengthIn(record, Field::kOutput, Field::kOutputIds)};
  if (usage.prompt && record.Has(Field::kPrefixTokens)) {
    *usage.prompt += record[Field::kPrefixTokens].ToCount();
  }
  if (record.HasAnyFrom(Field::kCachedTokens, Field::kReasoning)) AddDetails(record, usage);
  if (record.Has(Field::kWholePrompt)) usage.prompt = record[Field::kWholePrompt].ToCount();
  return usage;
}

RowEnding EndingOf(const Record& record) {
  const auto is_set = [&record](Field field) { return record.Has(field) && IsSet(record[field]); };
  if (is_set(Field::kResponseCacheHit)) return RowEnding::kNotServed;
  const RowEnding ending =
      record.Has(Field::kStatus) ? EndingOfStatus(record[Field::kStatus]) : RowEnding::kServed;
  return ending == RowEnding::kServed && is_set(Field::kError) ? RowEnding::kFailed : ending;
}

}  // namespace kvsim::internal
