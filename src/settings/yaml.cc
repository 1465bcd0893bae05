#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/fail.h"
#include "base/text_file.h"
#include "settings/server_flags.h"
#include "settings/sources.h"

namespace kvsim::internal {
namespace {

// Reads no deeper than a flag's own keys, and only so much text, whatever its aliases repeat.
class YamlFlags {
 public:
  explicit YamlFlags(const std::string& path) : path_(path) {}

  void AddAll(const YAML::Node& map, const std::string& parent = "") {
    for (const auto& entry : map) {
      ServerFlag flag{parent + Text(entry.first), {}, Place(entry.first)};
      std::ranges::replace(flag.name, '_', '-');
      const YAML::Node& value = entry.second;
      if (value.IsMap() && parent.empty()) {
        AddAll(value, flag.name + '.');
        continue;
      }
      if (value.IsSequence()) {
        for (const YAML::Node& item : value) flag.values.push_back(Text(item));
      } else if (!value.IsNull()) {
        flag.values.push_back(Text(value));
      }
      if (flag.values.empty()) continue;
      if (const Setting* row = FindSetting(flag.name)) {
        for (std::string& text : flag.values) text = PathBeside(path_, *row, text);
      }
      flags_.push_back(std::move(flag));
    }
  }

  std::vector<ServerFlag> flags() && { return std::move(flags_); }

 private:
  std::string Place(const YAML::Node& node) const {
    return absl::StrFormat("%s:%d", path_, node.Mark().line + 1);
  }

  std::string Text(const YAML::Node& node) {
    read_ += 16 + std::ssize(node.Scalar());
    if (read_ > kMaxConfigBytes) Fail("%s: too many values for a config file", Place(node));
    return node.IsScalar() ? node.Scalar() : "...";
  }

  const std::string& path_;
  std::vector<ServerFlag> flags_;
  Bytes read_ = 0;
};

}  // namespace

std::vector<ServerFlag> ReadYamlFlags(const std::string& path) {
  YamlFlags reader(path);
  try {
    // The parser needs some hundred bytes of memory for each byte of nested text.
    const YAML::Node root = YAML::Load(ReadTextFile(path, kMaxConfigBytes / 8));
    if (!root.IsMap() && !root.IsNull())
      Fail("%s:1: expected lines such as \"max-num-seqs: 256\"", path);
    reader.AddAll(root);
  } catch (const YAML::DeepRecursion& error) {
    Fail("%s:%d: nested too deep for a config file", path, error.mark.line + 1);
  } catch (const YAML::Exception& error) {
    Fail("%s:%d: not valid YAML: %s", path, error.mark.line + 1, error.msg);
  }
  return std::move(reader).flags();
}

}  // namespace kvsim::internal
