#include <fnmatch.h>

#include "absl/strings/str_split.h"
#include "embedded/kFamilyTable.h"
#include "model/config/config.h"

namespace kvsim::internal {

Json FamilyDefaults(const std::string& model_type) {
  const Json table = Json::parse(kFamilyTable[0].text, nullptr, /*allow_exceptions=*/true,
                                 /*ignore_comments=*/true);
  Json defaults = Json::object();
  for (const Json& row : table) {
    const std::vector<std::string> patterns = absl::StrSplit(row[0].get<std::string>(), ' ');
    for (const std::string& pattern : patterns) {
      if (fnmatch(pattern.c_str(), model_type.c_str(), FNM_CASEFOLD) == 0) defaults.update(row[1]);
    }
  }
  return defaults;
}

}  // namespace kvsim::internal
