#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "trace/rows/record.h"
#include "trace/syntax/flat_messages.h"
#include "trace/syntax/json_keys.h"
#include "trace/syntax/json_values.h"

namespace kvsim::internal {

// Fills a record from one row's JSON, however the log has packed it: in nested objects, as JSON or
// a stream's events inside a string, or as a span's list of keys and values.
class JsonFields {
 public:
  // A list or an object that holds no field, and may hold rows.
  struct Container {
    std::string path;
    const char* start;
  };

  explicit JsonFields(Record& record) : record_(record) {}

  // The record's text is valid until the next Begin, while the row's is.
  void Begin();
  void Read(JsonObject& object, JsonKey& keys);
  // For a table's cell under the key `key`, which is the text of a string.
  void ReadCell(std::string text, JsonKey& key);

  // Those met before the row had a prompt length.
  std::vector<Container>& containers() { return containers_; }

 private:
  void Fill(JsonObject& object, JsonKey& keys);
  void FillMember(std::string_view name, JsonValue value, JsonKey& keys);
  void FillValue(JsonValue value, JsonKey& key);
  void ReadObject(JsonValue value, JsonKey& key);
  void ReadList(JsonValue value, JsonKey& key);
  void ReadAttributes(JsonArray attributes, JsonKey& key);
  void ReadString(std::string_view text, JsonKey& key);
  bool ReadPacked(std::string_view json, JsonKey& key, bool is_stream);
  void Keep(JsonValue value, const JsonKey& key);

  Record& record_;
  std::vector<Container> containers_;
  FlatMessages flat_;
  std::deque<std::string> made_;  // text that the row does not hold as it is
  // For JSON in strings. A parser holds the strings that it has read, so each serves once a row.
  std::deque<simdjson::ondemand::parser> parsers_;
  std::size_t used_parsers_ = 0;
  int packed_depth_ = 0;
};

}  // namespace kvsim::internal
