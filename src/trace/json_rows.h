#pragma once

#include <simdjson.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/fail.h"
#include "trace/collector.h"
#include "trace/json_keys.h"
#include "trace/record.h"

namespace kvsim {

// Finds the requests in the JSON values of one file, and hands them to a Collector.
class JsonRows {
 public:
  explicit JsonRows(Collector& collector) : collector_(collector) {}

  // `text` is one value, from Lines, and starts on `line`. Throws Error.
  void Read(std::string_view text, std::int64_t line);

 private:
  using Element = simdjson::dom::element;
  using Object = simdjson::dom::object;

  void ReadValue(Element value);
  void ReadObject(Object object);
  void Fill(Object object, JsonKey& keys);
  void Set(const Column& column, Element value);
  // Runs `read` for one item of a list, or for each object in one, as a row of its own.
  template <typename Step>
  void AtItem(std::int64_t number, const Step& read);
  template <typename Step>
  void ForEachRow(Element list, const Step& read);

  // The formats that nest their requests.
  void ReadConversation(Object conversation);
  void ReadTurns(Element turns, std::optional<Element> block_size, RowContext context);
  void ReadSubRequests(Object session, Element turns);
  void ReadArrays(Object result);
  void ReadBenchmarks(Object report);

  Collector& collector_;
  simdjson::dom::parser parser_;
  std::optional<JsonKey> keys_;  // of a row
  Record record_;
  std::int64_t line_ = 0;
  bool try_numeric_ = true;
};

// The value of `key`, if it is there. The other two throw Error for another type.
std::optional<simdjson::dom::element> Member(simdjson::dom::object object, std::string_view key);
simdjson::dom::object AsObject(simdjson::dom::element value);
simdjson::dom::array AsArray(simdjson::dom::element value);

template <typename Step>
void JsonRows::AtItem(std::int64_t number, const Step& read) {
  collector_.AtLine(line_, [&] {
    try {
      record_.Clear();
      read();
    } catch (const Error& error) {
      Fail("item %d: %s", number, error.what());
    }
  });
}

template <typename Step>
void JsonRows::ForEachRow(Element list, const Step& read) {
  std::int64_t number = 0;
  for (const Element item : AsArray(list)) AtItem(++number, [&] { read(AsObject(item)); });
}

}  // namespace kvsim
