#include "trace/syntax/json_rows.h"

#include <algorithm>
#include <new>

#include "base/text.h"
#include "trace/input/lines.h"

namespace kvsim::internal {
namespace {

static_assert(Lines::kPadding >= simdjson::SIMDJSON_PADDING);

[[noreturn]] void FailToParse(const simdjson::simdjson_error& error, std::string_view text) {
  const char last = Trimmed(text).back();
  const bool whole = last == '}' || last == ']';
  if (whole && (Contains(text, "NaN") || Contains(text, "Infinity"))) {
    Fail("this is not valid JSON, which has no NaN or Infinity; write null");
  }
  Fail("this is not valid JSON%s: %s", whole ? "" : ", and seems cut short", error.what());
}

}  // namespace

void JsonRows::Read(std::string_view text, std::int64_t line) {
  line_ = line;
  has_items_ = false;
  try {
    ReadDocument(text);
  } catch (const simdjson::simdjson_error& error) {
    if (has_items_) collector_.StopSkippingBadRows();
    FailToParse(error, text);
  }
}

void JsonRows::ReadDocument(std::string_view text) {
  // The parser would else be allocated anew for each line that is the longest yet.
  const std::size_t room = text.size() + std::min<std::size_t>(text.size(), 1 << 20);
  if (text.size() > parser_.capacity() && parser_.allocate(room) != simdjson::SUCCESS) {
    throw std::bad_alloc();
  }
  simdjson::ondemand::document document = parser_.iterate(text, text.size() + Lines::kPadding);
  if (text.front() == '{') {
    ReadObject(document.get_object());
  } else if (text.front() == '[') {
    ReadList(document.get_array());
  } else {
    Fail("expected a JSON object, got %.60s", text);
  }
  // A reader that looks keys up stops short of the end.
  if (document.current_depth() > 0) {
    document.rewind();
    document.raw_json().value();
  }
  if (document.current_location().error() == simdjson::SUCCESS) {
    Fail("more follows the JSON value here; give each a line of its own");
  }
}

void JsonRows::ReadList(JsonArray rows) {
  ForEachRow(rows, [this](JsonObject row) { ReadObject(row); });
}

void JsonRows::ReadObject(JsonObject object) {
  if (!collector_.file_has_requests()) {
    Columns& columns = collector_.Recognise(MarksOf(object));
    if (!keys_ || keys_->columns() != &columns) keys_.emplace(columns);
  }
  switch (collector_.format().nesting) {
    case Nesting::kNone:
      ReadRow(object);
      break;
    case Nesting::kConversation:
      ReadConversation(object);
      break;
    case Nesting::kArrays:
      ReadArrays(object);
      break;
    case Nesting::kBenchmarks:
      ReadReport(object);
      break;
  }
}

void JsonRows::ReadRow(JsonObject& row) {
  record_.Clear();
  Fill(row, *keys_);
  if (!record_.Has(Field::kPrompt) && collector_.format().event.empty()) {
    // A page of an API's results, or the turns of an agent.
    for (const std::string_view key : {"data", "requests", "sub_requests"}) {
      row.reset().value();
      std::optional<JsonValue> rows = Member(row, key);
      if (!rows || rows->type() != simdjson::ondemand::json_type::array) continue;
      if (key == "sub_requests") {
        ReadSubRequests(rows->get_array());
      } else {
        ReadList(rows->get_array());
      }
      return;
    }
  }
  collector_.Take(record_);
}

[[gnu::flatten]] void JsonRows::Fill(JsonObject& object, JsonKey& keys) {
  for (simdjson::ondemand::field field : object) {
    JsonKey* key = keys.InnerIfNext(field.key().raw());
    if (key == nullptr) key = &keys.Inner(field.unescaped_key());
    JsonValue value = field.value();
    const Column* const column = key->column();
    if (key->leads_on() && value.raw_json_token().front() == '{' &&
        (column == nullptr || column->field != Field::kError)) {
      JsonObject inner = value.get_object();
      Fill(inner, *key);
    } else if (column != nullptr) {
      SetField(*column, value, record_);
    } else {
      PassOver(value);
    }
  }
}

}  // namespace kvsim::internal
