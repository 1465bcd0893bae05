#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/rows/formats.h"
#include "trace/rows/record.h"

namespace kvsim::internal {

// Finds the field that a column holds, by its name. The user's names for a field replace all
// others, and the format's come before the common ones. A name also counts inside wrappers, as in
// "response.body.usage.prompt_tokens", but the less deep it is the better.
class Columns {
 public:
  // `chosen` is the text of --columns. Throws Error if it is malformed.
  Columns(const Format& format, std::string_view chosen);

  // A nested key is written "outer.inner". The result lives as long as this object does.
  const Column* Find(std::string_view name);
  // Whether any wanted key may lie inside this one.
  bool LeadsOn(std::string_view name) const;
  bool IsWrapper(std::string_view name) const;
  // Whether `field` goes by any name.
  bool Knows(Field field) const { return known_[static_cast<std::size_t>(field)]; }

  const Format* format() const { return &format_; }
  // A column for `field` that Find has met, or null.
  const Column* Met(Field field) const;
  // The names in --columns that Find has not met.
  std::vector<std::string> Unmet() const;

 private:
  enum class Origin : std::uint8_t { kUser, kFormat, kCommon };
  struct Entry {
    Column column;
    Origin origin;
    bool met = false;
  };

  void Add(std::string_view spec, Origin origin);
  void AddName(std::string_view name, Field field, Origin origin);
  Entry* FindPlain(std::string_view name);
  // Takes a wrapper off the start of `name` and returns its number from 1, or returns 0.
  int Unwrap(std::string_view& name) const;

  const Format& format_;
  std::map<std::string, Entry, std::less<>> entries_;  // by plain name
  std::array<bool, kFieldNames.size()> closed_{};      // to further names
  std::array<bool, kFieldNames.size()> known_{};
  std::vector<std::string> wrappers_;                   // plain names
  std::map<std::string, Column, std::less<>> wrapped_;  // by whole name
};

}  // namespace kvsim::internal
