#include "trace/json_rows.h"

#include <string>
#include <vector>

#include "trace/lines.h"
#include "trace/numeric_row.h"
#include "trace/text.h"

namespace kvsim {
namespace {

using JsonType = simdjson::dom::element_type;

static_assert(Lines::kPadding >= simdjson::SIMDJSON_PADDING);
constexpr std::size_t kMaxJsonDepth = 128;

// The keys of `row` and of the objects directly in it, as Format::marks spells them.
std::vector<std::string> MarksOf(simdjson::dom::object row) {
  std::vector<std::string> keys;
  // A row that quotes all its numbers says nothing by quoting its time.
  const bool all_quoted = row["input_length"].is_string();
  for (const auto [key, value] : row) {
    keys.emplace_back(key);
    if (value.is_string() && !all_quoted && RealNumber(value.get_string().value_unsafe())) {
      keys.push_back(absl::StrFormat("%s$", key));
    }
    if (!value.is_object()) continue;
    for (const auto inner : AsObject(value)) {
      keys.push_back(absl::StrFormat("%.64s.%s", key, inner.key));
    }
  }
  return keys;
}

// Stops at "...", where SGLang has cut the middle out of a list.
void FillList(const Column& column, simdjson::dom::array items, std::vector<std::uint64_t>& list) {
  for (const simdjson::dom::element item : items) {
    if (item.type() == JsonType::INT64) {
      list.push_back(static_cast<std::uint64_t>(item.get_int64().value_unsafe()));
    } else if (item.type() == JsonType::UINT64) {
      list.push_back(item.get_uint64().value_unsafe());
    } else if (item.type() == JsonType::DOUBLE) {
      const Value real{.kind = Value::Kind::kReal, .real = item.get_double().value_unsafe()};
      list.push_back(real.ToLabel());
    } else if (item.is_string()) {
      const std::string_view text = item.get_string().value_unsafe();
      if (text == "...") return;
      list.push_back(LabelOf(text));
    } else if (column.field == Field::kError) {
      list.push_back(0);
    } else {
      Fail("%s may list only numbers and strings", column.name);
    }
  }
}

[[noreturn]] void FailToParse(simdjson::error_code error, std::string_view text) {
  if (error == simdjson::DEPTH_ERROR) Fail("JSON is nested over %d deep", kMaxJsonDepth);
  if (Contains(text, ": NaN") || Contains(text, ": Infinity")) {
    Fail("this is not valid JSON, which has no NaN or Infinity; write null");
  }
  const char last = Trimmed(text).back();
  Fail("this is not valid JSON%s: %s", last == '}' || last == ']' ? "" : ", and seems cut short",
       simdjson::error_message(error));
}

}  // namespace

std::optional<simdjson::dom::element> Member(simdjson::dom::object object, std::string_view key) {
  simdjson::dom::element value;
  return object[key].get(value) == simdjson::SUCCESS ? std::optional(value) : std::nullopt;
}

simdjson::dom::object AsObject(simdjson::dom::element value) {
  if (!value.is_object()) Fail("expected a JSON object, got %.60s", simdjson::minify(value));
  return value.get_object().value_unsafe();
}

simdjson::dom::array AsArray(simdjson::dom::element value) {
  if (!value.is_array()) Fail("expected a JSON list, got %.60s", simdjson::minify(value));
  return value.get_array().value_unsafe();
}

void JsonRows::Read(std::string_view text, std::int64_t line) {
  line_ = line;
  if (try_numeric_ && collector_.file_has_requests() &&
      collector_.format().nesting == Nesting::kNone) {
    record_.Clear();
    try_numeric_ = ReadNumericRow(text, *keys_, record_);
    if (try_numeric_) return collector_.Take(record_);
  }
  Element value;
  simdjson::error_code error = simdjson::SUCCESS;
  if (parser_.max_depth() != kMaxJsonDepth) error = parser_.allocate(text.size(), kMaxJsonDepth);
  if (error == simdjson::SUCCESS) {
    error = parser_.parse(text.data(), text.size(), /*realloc_if_needed=*/false).get(value);
  }
  if (error != simdjson::SUCCESS) FailToParse(error, text);
  ReadValue(value);
}

void JsonRows::ReadValue(Element value) {
  if (value.is_array()) {
    return ForEachRow(value, [this](Object row) { ReadObject(row); });
  }
  ReadObject(AsObject(value));
}

void JsonRows::ReadObject(Object object) {
  if (!collector_.file_has_requests()) {
    Columns& columns = collector_.Recognise(MarksOf(object));
    if (!keys_ || keys_->columns() != &columns) keys_.emplace(columns);
  }
  switch (collector_.format().nesting) {
    case Nesting::kConversation:
      return ReadConversation(object);
    case Nesting::kArrays:
      return ReadArrays(object);
    case Nesting::kBenchmarks:
      return ReadBenchmarks(object);
    case Nesting::kSubRequests:
      if (const auto turns = Member(object, "sub_requests")) return ReadSubRequests(object, *turns);
      break;
    case Nesting::kNone:
      break;
  }
  record_.Clear();
  Fill(object, *keys_);
  if (!record_.Has(Field::kPrompt)) {
    // A page of an API's results.
    for (const std::string_view key : {"data", "requests"}) {
      const std::optional<Element> rows = Member(object, key);
      if (rows && rows->is_array()) return ReadValue(*rows);
    }
  }
  collector_.Take(record_);
}

void JsonRows::Fill(Object object, JsonKey& keys) {
  for (const auto [name, value] : object) {
    JsonKey& key = keys.Inner(name);
    const bool is_error = key.column() != nullptr && key.column()->field == Field::kError;
    if (value.is_object() && key.leads_on() && !is_error) {
      Fill(value.get_object().value_unsafe(), key);
    } else if (key.column() != nullptr) {
      Set(*key.column(), value);
    }
  }
}

void JsonRows::Set(const Column& column, Element value) {
  switch (value.type()) {
    case JsonType::INT64:
      return record_.SetInteger(column, value.get_int64().value_unsafe());
    case JsonType::UINT64:
      // No length or time is so large, and a label keeps its bits.
      if (!IsMeasure(column.field)) {
        return record_.SetInteger(column,
                                  static_cast<std::int64_t>(value.get_uint64().value_unsafe()));
      }
      [[fallthrough]];
    case JsonType::DOUBLE:
      return record_.SetReal(column, value.get_double().value_unsafe());
    case JsonType::STRING:
      if (const std::string_view text = value.get_string().value_unsafe(); !text.empty()) {
        record_.SetText(column, text);
      }
      return;
    case JsonType::BOOL:
      return record_.SetText(column, value.get_bool().value_unsafe() ? "true" : "false");
    case JsonType::ARRAY:
      return FillList(column, value.get_array().value_unsafe(), record_.SetList(column));
    case JsonType::OBJECT:
      if (column.field == Field::kHashIds) Fail("%s must be a list", column.name);
      if (column.field == Field::kError && AsObject(value).size() > 0)
        record_.SetInteger(column, 1);
      return;
    case JsonType::NULL_VALUE:
      return;
  }
}

}  // namespace kvsim
