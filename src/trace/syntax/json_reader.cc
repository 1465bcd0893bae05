#include <algorithm>
#include <array>

#include "base/text.h"
#include "trace/syntax/json_rows.h"
#include "trace/syntax/readers.h"

namespace kvsim::internal {
namespace {

// How many more brackets `line` opens than it closes. A JSON string never spans lines.
std::int64_t OpenedBrackets(std::string_view line) {
  std::int64_t opened = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '"') {
      quoted = !quoted;
    } else if (quoted) {
      if (c == '\\') ++i;
    } else if (c == '{' || c == '[') {
      ++opened;
    } else if (c == '}' || c == ']') {
      --opened;
    }
  }
  return opened;
}

// The value that opens on `text`, which is the line last read.
std::string_view WholeValue(std::string_view text, Lines& lines) {
  for (std::int64_t open = OpenedBrackets(text); open > 0;) {
    const std::size_t seen = text.size();
    const std::optional<std::string_view> longer = lines.Extend();
    if (!longer) {
      Fail("the JSON that opens here is cut short: the file ends at line %d", lines.last_number());
    }
    text = *longer;
    open += OpenedBrackets(text.substr(seen));
  }
  return text;
}

bool IsJsonList(std::string_view head) {
  head = Trimmed(head);
  if (!head.starts_with('[')) return false;
  head = Trimmed(head.substr(1));
  return head.starts_with('{') || head.starts_with(']');
}

}  // namespace

bool IsJson(std::string_view head) { return Trimmed(head).starts_with('{') || IsJsonList(head); }

bool IsJsonDocument(std::string_view head) {
  constexpr auto kLists = std::to_array<std::string_view>(
      {R"("requests":)", R"("benchmarks":)", R"("input_lens":)", R"("data":)"});
  const std::string_view first_value = head.substr(0, head.find("\n{"));
  CheckJsonDepth(OpenedBrackets(first_value));  // before much is held
  return IsJsonList(head) ||
         std::ranges::any_of(kLists, [=](auto key) { return Contains(first_value, key); });
}

void ReadJson(std::string_view first, Lines& lines, Collector& collector) {
  // The first line tells, so that in JSONL one broken row cannot swallow the next.
  const char last = Trimmed(first).back();
  const bool spans_lines = last == '{' || last == '[' || last == ',';
  JsonRows rows(collector);
  for (std::optional<std::string_view> line = first; line; line = lines.Next()) {
    const std::string_view text = Trimmed(spans_lines ? WholeValue(*line, lines) : *line);
    if (text.empty()) continue;
    collector.AtLine(lines.number(), [&] { rows.Read(text, lines.number()); });
  }
}

}  // namespace kvsim::internal
