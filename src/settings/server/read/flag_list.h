// The flags that an engine's parser knows, from ../flags/.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/embedded_file.h"
#include "settings/server/server.h"

namespace kvsim::internal {

struct FlagSpec {
  std::string_view name;      // the same for all its spellings
  std::string_view spelling;  // with its dashes
  std::string_view takes;     // "one", "optional" or "many" values, or "=VALUE" for a switch
  std::string_view fallback;  // empty if the engine works it out

  bool is_switch() const { return takes.starts_with('='); }
};

class FlagList {
 public:
  static const FlagList& Of(ServerKind kind);

  // Each is null if there is none.
  const FlagSpec* Spelled(std::string_view spelling) const;
  // As argparse does, a long flag may be cut short while it can mean only one.
  const FlagSpec* Abbreviated(std::string_view start) const;
  // For a switch, the form that turns it on.
  const FlagSpec* Named(std::string_view name) const;

  std::vector<std::string> Spellings() const;

 private:
  explicit FlagList(std::span<const EmbeddedFile> files);

  std::vector<std::map<std::string_view, FlagSpec>> releases_;  // by spelling
  std::map<std::string_view, FlagSpec> by_name_;
};

}  // namespace kvsim::internal
