#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/fail.h"
#include "trace/rows/collector.h"
#include "trace/rows/record.h"
#include "trace/syntax/json_keys.h"
#include "trace/syntax/json_values.h"

namespace kvsim::internal {

// Finds the requests in the JSON values of one file, and hands them to a Collector.
class JsonRows {
 public:
  explicit JsonRows(Collector& collector) : collector_(collector) {}

  // `text` is one value, from Lines, with no space before it. It starts on `line`. Throws Error.
  void Read(std::string_view text, std::int64_t line);

 private:
  void ReadDocument(std::string_view text);
  void ReadList(JsonArray rows);
  void ReadObject(JsonObject object);
  void ReadRow(JsonObject& row);
  void Fill(JsonObject& object, JsonKey& keys);
  // Runs `read` for one item of a list, or for each object in one, as a row of its own.
  template <typename Step>
  void AtItem(std::int64_t number, const Step& read);
  template <typename Step>
  std::int64_t ForEachRow(JsonArray list, const Step& read);

  // The formats that nest their requests.
  void ReadConversation(JsonObject& conversation);
  void ReadTurns(JsonArray turns, std::optional<double> block_size, RowContext context);
  void ReadSubRequests(JsonArray turns);
  void ReadArrays(JsonObject& result);
  void ReadReport(JsonObject& report);
  void ReadBenchmark(JsonObject benchmark);

  Collector& collector_;
  simdjson::ondemand::parser parser_;
  std::optional<JsonKey> keys_;  // of a row
  Record record_;
  std::int64_t line_ = 0;
  bool has_items_ = false;  // the value being read holds rows of its own
};

template <typename Step>
void JsonRows::AtItem(std::int64_t number, const Step& read) {
  has_items_ = true;
  collector_.AtLine(line_, [&] {
    try {
      record_.Clear();
      read();
    } catch (const Error& error) {
      Fail("item %d: %s", number, error.what());
    }
  });
}

// Returns how many there were.
template <typename Step>
std::int64_t JsonRows::ForEachRow(JsonArray list, const Step& read) {
  std::int64_t number = 0;
  for (const JsonValue item : list) AtItem(++number, [&] { read(AsObject(item)); });
  return number;
}

}  // namespace kvsim::internal
