#include "trace/syntax/flat_messages.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <tuple>

#include "absl/strings/ascii.h"
#include "base/text.h"

namespace kvsim::internal {
namespace {

constexpr int kFirstCall = 1 << 16;

int IndexAt(std::string_view text) {
  std::uint16_t index = 0;
  std::from_chars(text.data(), text.data() + text.size(), index);
  return index;
}

}  // namespace

std::size_t FlatMessages::IndexIn(std::string_view name) {
  for (std::size_t dot = name.find('.'); dot < name.size() - 1; dot = name.find('.', dot + 1)) {
    if (absl::ascii_isdigit(name[dot + 1])) return dot + 1;
  }
  return std::string_view::npos;
}

void FlatMessages::Add(const Column& column, std::string_view rest, std::string_view json) {
  const std::size_t inner = IndexIn(rest);
  const int part =
      inner == std::string_view::npos
          ? -1
          : IndexAt(rest.substr(inner)) + (Contains(rest, "tool_call") ? kFirstCall : 0);
  const std::string_view key = rest.substr(rest.rfind('.') + 1);
  if (key.find_first_of("\"\\") == std::string_view::npos)
    values_.push_back({&column, IndexAt(rest), part, key, json});
}

// An item becomes {"key": value, ..., "parts": [{"key": value, ...}, ...]}.
void FlatMessages::AppendItem(std::span<const FlatValue> item, std::string& json) {
  int part = -1;
  json += '{';
  for (const FlatValue& value : item) {
    if (value.part != part && part >= 0) json += '}';
    if (json.back() != '{') json += ',';
    if (value.part != part) json += part < 0 ? R"("parts":[{)" : "{";
    part = value.part;
    json.append("\"").append(value.key).append("\":").append(value.json);
  }
  json += part < 0 ? "}" : "}]}";
}

void FlatMessages::MoveTo(Record& record, std::deque<std::string>& store) {
  std::ranges::stable_sort(values_, {}, [](const FlatValue& value) {
    return std::tuple(value.column->rank, value.item, value.part, value.key);
  });
  for (auto value = values_.begin(); value != values_.end();) {
    const Column& column = *value->column;
    std::string& json = store.emplace_back("[");
    while (value != values_.end() && value->column == &column) {
      const auto item_end = std::find_if(value, values_.end(), [&](const FlatValue& next) {
        return next.column != &column || next.item != value->item;
      });
      if (json.size() > 1) json += ',';
      AppendItem({value, item_end}, json);
      value = item_end;
    }
    record.SetText(column, json += ']');
  }
  values_.clear();
}

}  // namespace kvsim::internal
