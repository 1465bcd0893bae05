#include "model/json_file.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/fail.h"

namespace kvsim::internal {
namespace {

constexpr int kMaxJsonDepth = 64;
constexpr int kMaxJsonKeys = 20'000;  // an ordered object is searched linearly

std::int64_t LineAt(std::string_view text, std::size_t offset) {
  return 1 + std::ranges::count(text.substr(0, offset), '\n');
}

// Calls `visit` with the offset of every character outside strings.
template <typename Visit>
void ForEachOutsideStrings(std::string_view text, Visit visit) {
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      in_string = !in_string;
    } else if (!in_string) {
      visit(i);
    } else if (text[i] == '\\') {
      ++i;
    }
  }
}

bool NamesLaterExpert(std::string_view entry) {
  constexpr std::string_view kExperts = ".experts.";
  const std::size_t at = entry.find(kExperts);
  if (at == std::string_view::npos) return false;
  const char digit = entry[at + kExperts.size()];
  return digit >= '1' && digit <= '9';
}

// Some quantised configs list the format of tens of thousands of tensors, as flat objects. The
// first expert of a layer stands for the others.
void BlankLaterExperts(std::string& text) {
  const std::size_t list = text.find('{', text.find("\"quantized_layers\": {"));
  if (list == std::string::npos) return;
  for (std::size_t start = list + 1;;) {
    const std::size_t end = text.find('}', start);
    if (end == std::string::npos) return;
    const std::span entry = std::span(text).subspan(start, end + 1 - start);
    if (std::ranges::count(entry, '{') != 1) return;
    if (start > list + 1 && NamesLaterExpert({entry.data(), entry.size()})) {
      std::ranges::replace_if(entry, [](char c) { return c != '\n'; }, ' ');
    }
    start = end + 1;
  }
}

// Counts the keys written before `key` of `object`. Returns whether `node` holds that object.
bool CountKeysBefore(const Json& node, const Json& object, std::string_view key, int& count) {
  if (&node == &object && !object.contains(key)) return true;
  if (!node.is_structured()) return false;
  for (auto item = node.begin(); item != node.end(); ++item) {
    if (&node == &object && item.key() == key) return true;
    count += node.is_object() ? 1 : 0;
    if (CountKeysBefore(*item, object, key, count)) return true;
  }
  return false;
}

}  // namespace

JsonFile::JsonFile(std::string path, std::string text)
    : path_(std::move(path)), text_(std::move(text)) {
  if (!absl::StartsWith(absl::StripLeadingAsciiWhitespace(text_), "{")) {
    Fail("%s:1: expected a JSON object: a config.json or a layout", path_);
  }
  BlankLaterExperts(text_);
  int depth = 0;
  int keys = 0;
  ForEachOutsideStrings(text_, [&](std::size_t i) {
    const std::string_view rest = std::string_view(text_).substr(i);
    // Stand-ins of the same length, which no key that kvsim reads would accept.
    if (rest.starts_with("Infinity")) text_.replace(i, 8, "1.0e+300");
    if (rest.starts_with("NaN")) text_.replace(i, 3, "[ ]");
    if (rest[0] == '{' || rest[0] == '[') ++depth;
    if (rest[0] == '}' || rest[0] == ']') --depth;
    if (rest[0] == ':') ++keys;
    if (depth > kMaxJsonDepth || keys > kMaxJsonKeys) {
      Fail("%s:%d: a model's file may nest %d deep and have %d keys", path_, LineAt(text_, i),
           kMaxJsonDepth, kMaxJsonKeys);
    }
  });
  try {
    root_ = Json::parse(text_);
  } catch (const Json::parse_error& error) {
    const std::string what = error.what();
    Fail("%s:%d: not valid JSON%s", path_, LineAt(text_, error.byte - 1),
         what.substr(what.find(':'), 200));
  } catch (const Json::out_of_range&) {
    Fail("%s:1: a number is too large", path_);
  }
}

void JsonFile::Override(const Json& keys) {
  looked_up_.clear();
  // rope_scaling is the older name of rope_parameters, and wins where a file has both.
  const auto set = [](Json& object, const std::string& key, const Json& value) {
    object[key] = value;
    if (key == "rope_parameters" && object.contains("rope_scaling"))
      object["rope_scaling"] = nullptr;
  };
  for (const auto& [key, value] : keys.items()) {
    const bool is_part = key.ends_with("_config") && key != "quantization_config";
    if (is_part && root_[key].is_object() && value.is_object()) {
      for (const auto& item : value.items()) set(root_[key], item.key(), item.value());
    } else {
      set(root_, key, value);
    }
  }
}

std::int64_t JsonFile::LineOf(const Json& object, std::string_view key) const {
  int before = 0;
  if (!CountKeysBefore(root_, object, key, before)) return 1;
  std::size_t offset = 0;
  ForEachOutsideStrings(text_, [&](std::size_t i) {
    if (text_[i] == ':' && before-- == 0) offset = i;
  });
  return LineAt(text_, offset);
}

}  // namespace kvsim::internal
