// simdjson's On-Demand values. Text is parsed only as it is walked, so a syntax fault throws
// simdjson::simdjson_error from wherever it is met.
#pragma once

#include <simdjson.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/rows/record.h"

namespace kvsim::internal {

using JsonValue = simdjson::ondemand::value;
using JsonObject = simdjson::ondemand::object;
using JsonArray = simdjson::ondemand::array;

// Throws Error past the limit.
void CheckJsonDepth(std::int64_t depth);

// Lets `parser` take so many bytes, with some to spare so that it is seldom allocated anew.
void MakeRoom(simdjson::ondemand::parser& parser, std::size_t bytes);

// The value of `key`, unless it is absent or null. It is valid until `object` is next used.
std::optional<JsonValue> Member(JsonObject& object, std::string_view key);

// These throw Error for another type, or one nested past the limit.
JsonObject AsObject(JsonValue value);
JsonArray AsArray(JsonValue value);

// Walks the lists and objects in `value`. Leaves numbers and words unparsed, so the NaN and
// Infinity that Python writes do no harm in a key that is not read.
void PassOver(JsonValue value);

// REQUIRES: `value` has not been read before. The parser has room to unescape each string once.
void SetField(const Column& column, JsonValue value, Record& record);

// The keys of `row` and of the objects directly in it, as Format::marks spells them. Rewinds `row`.
std::vector<std::string> MarksOf(JsonObject& row);

}  // namespace kvsim::internal
