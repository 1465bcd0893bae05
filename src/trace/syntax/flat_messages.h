#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/rows/record.h"

namespace kvsim::internal {

// Puts together again the lists that a span's attributes spell out one value at a time, as in
// "gen_ai.prompt.0.content" or "llm.input_messages.2.message.tool_calls.0.tool_call.id".
class FlatMessages {
 public:
  // Where the first index in `name` starts, after its dot; or npos.
  static std::size_t IndexIn(std::string_view name);

  // `rest` is the name from that index on, and `json` the value as written.
  void Add(const Column& column, std::string_view rest, std::string_view json);
  bool empty() const { return values_.empty(); }
  // Sets each list as JSON, which lives in `store`, and forgets the values.
  void MoveTo(Record& record, std::deque<std::string>& store);
  void Clear() { values_.clear(); }

 private:
  struct FlatValue {
    const Column* column;
    int item;
    int part;  // -1 for a member of the item itself; tool calls come after contents
    std::string_view key;
    std::string_view json;
  };

  static void AppendItem(std::span<const FlatValue> item, std::string& json);

  std::vector<FlatValue> values_;
};

}  // namespace kvsim::internal
