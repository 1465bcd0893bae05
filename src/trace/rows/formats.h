// The trace formats, as a table.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/units.h"

namespace kvsim::internal {

// Where the requests are in a JSON value that is not itself one.
enum class Nesting : std::uint8_t { kNone, kConversation, kArrays, kBenchmarks };

struct Format {
  std::string_view name;
  // The keys that the first row must have, with spaces between; "a|b" is either. A key that ends
  // in '$' must hold a string.
  std::string_view marks;
  // Spelled as --columns is. These come before kCommonColumns; "field=" switches a field off, and
  // in a column that ends in '?', 0 is no value.
  std::string_view columns;
  std::string_view wrappers;       // beside kCommonWrappers
  std::optional<Nanos> time_unit;  // of the time columns named in `columns`
  bool has_unix_times = true;      // a time that looks like one is one, whatever `time_unit` says
  std::optional<Tokens> block_size;
  Nesting nesting = Nesting::kNone;
  std::string_view event;  // if set, the rows of other events are not requests
  std::string_view
      other_events;  // if set, all of those beside the usual spans, with spaces between
  bool failures_lack_lengths = false;
  bool turns_wait = false;      // a session's turn is sent when the one before has ended
  bool turns_continue = true;   // a long enough turn repeats the one before
  bool has_other_rows = false;  // a row with neither lengths nor text is not a request
  std::string_view elision;     // marks where a long text is cut, before a count of characters
  std::string_view refusal;     // if set, why such a file is no trace
  std::string_view note;        // shown among the assumptions
};

// The names that fields go by in any file.
extern const std::string_view kCommonColumns;
// The keys that logs put a request, a response or their counts under, with spaces between.
extern const std::string_view kCommonWrappers;

// The first format whose marks are among `keys`, or the generic one. With a `name`, only formats
// of that name count, and one of them is returned. Throws Error if there is none.
const Format& RecogniseFormat(const std::vector<std::string>& keys, std::string_view name);

// Lower-case letters and digits only: "Request tokens" and "request_tokens" are one name.
std::string PlainName(std::string_view name);

}  // namespace kvsim::internal
