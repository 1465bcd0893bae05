// What a log tells of its requests beyond their work: who sent them, when, and what the real server
// did. A trace pays nothing for what its source does not tell.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/units.h"

namespace kvsim {

using TenantId = std::int32_t;

// A number for each request that has one.
template <typename Number>
struct RequestValues {
  bool empty() const { return values.empty(); }  // no request has one

  std::optional<Number> operator[](RequestId id) const {
    if (id >= std::ssize(values) || values[id] == kAbsent) return std::nullopt;
    return values[id];
  }

  // REQUIRES: `id` is above all that were set before.
  void Set(RequestId id, Number value) {
    values.resize(id, kAbsent);
    values.push_back(value);
  }

  // The values of `chosen`, numbered by their places in it.
  RequestValues Select(std::span<const RequestId> chosen) const {
    RequestValues part;
    for (RequestId place = 0; !empty() && place < std::ssize(chosen); ++place) {
      if (const std::optional<Number> value = (*this)[chosen[place]]) part.Set(place, *value);
    }
    return part;
  }

  static constexpr Number kAbsent = std::numeric_limits<Number>::min();

  std::vector<Number> values;
};

// The same for text, which is empty for a request that has none.
struct RequestNames {
  bool empty() const { return ends.empty(); }

  std::string_view operator[](RequestId id) const {
    if (id >= std::ssize(ends)) return {};
    const std::size_t start = id == 0 ? 0 : ends[id - 1];
    return std::string_view(text).substr(start, ends[id] - start);
  }

  void Set(RequestId id, std::string_view name) {
    ends.resize(id, text.size());
    text += name;
    ends.push_back(text.size());
  }

  RequestNames Select(std::span<const RequestId> chosen) const {
    RequestNames part;
    for (RequestId place = 0; !empty() && place < std::ssize(chosen); ++place) {
      const std::string_view name = (*this)[chosen[place]];
      if (!name.empty()) part.Set(place, name);
    }
    return part;
  }

  std::string text;
  std::vector<std::size_t> ends;
};

// A prompt differs from an earlier one here, and then goes on alike for so many tokens.
struct PrefixBreak {
  RequestId request = 0;
  std::int32_t place = 0;  // in TraceLog::break_places
  std::int32_t lost_tokens = 0;
};

struct BreakPlace {
  std::string where;    // in kvsim's own words
  std::string example;  // of the logged text; only if ReadOptions::show_text asks
};

struct TraceLog {
  // Of the trace's time 0, in nanoseconds since 1970. Absent if the log has no dates, or if its
  // times have been scaled or replaced.
  std::optional<Nanos> date;
  // The zone that the log's dates are written in. A time of day is that of `date + utc_offset`.
  Nanos utc_offset = 0;

  RequestNames ids;                       // the log's own
  RequestValues<TenantId> tenants;        // places in tenant_names
  std::vector<std::string> tenant_names;  // in order of appearance
  // A number for each pair of a cache salt and an adapter. The chains already keep those apart.
  RequestValues<std::int32_t> salts;

  // As the real server or its client measured them.
  RequestValues<std::int32_t> cached_tokens;  // of the prompt
  RequestValues<Nanos> ttft;
  RequestValues<Nanos> latency;  // from the arrival to the last token

  bool has_text = false;            // to find breaks in
  std::vector<PrefixBreak> breaks;  // by request
  std::vector<BreakPlace> break_places;
};

}  // namespace kvsim
