#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>

#include "kvsim/json.h"

namespace kvsim::internal {

// A parsed config or layout, which can tell the line of each key. Fields reads its values.
class JsonFile {
 public:
  // Also takes the bare Infinity and NaN that Python writes. Throws Error.
  JsonFile(std::string path, std::string text);

  // Replaces keys as vLLM's --hf-overrides does: the config of a part of the model is updated key
  // by key, and any other value is replaced whole.
  void Override(const Json& keys);

  const std::string& path() const { return path_; }
  const Json& root() const { return root_; }
  // Where `key` of `object` is written; failing that, where the object starts.
  std::int64_t LineOf(const Json& object, std::string_view key) const;

 private:
  friend class Fields;

  std::string path_;
  std::string text_;
  Json root_;
  mutable std::set<const Json*> looked_up_;
};

}  // namespace kvsim::internal
