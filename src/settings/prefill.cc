#include "settings/prefill.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "settings/table.h"

namespace kvsim::internal {
namespace {

// Calls visit(scoped, plain) with the two names of each setting that may differ between the sides.
void ForEachScoped(const auto& visit) {
  for (const Setting& row : SettingRows()) {
    if (row.name.starts_with(kPrefillScope)) visit(row.name, row.name.substr(kPrefillScope.size()));
  }
}

}  // namespace

bool HasPrefillSettings(const Settings& settings) {
  return std::ranges::any_of(
      settings.Given(), [](const std::string& name) { return name.starts_with(kPrefillScope); });
}

Settings PrefillSide(const Settings& settings) {
  Settings side = settings;
  ForEachScoped([&](std::string_view scoped, std::string_view plain) {
    if (settings.Is(scoped, kAsIfNotGiven)) {
      side.Unset(plain);
    } else if (settings.IsGiven(scoped)) {
      side.Set(plain, settings.ToText(scoped));
    }
    side.Unset(scoped);
  });
  return side;
}

void RecordPrefillSide(const Settings& prefill, Settings& settings) {
  ForEachScoped([&](std::string_view scoped, std::string_view plain) {
    const auto text = [&](const Settings& side) {
      return side.Has(plain) ? side.ToText(plain) : std::string(kAsIfNotGiven);
    };
    if (text(prefill) != text(settings)) settings.SetDefault(scoped, text(prefill));
  });
}

Settings JoinSides(const Settings& prefill, Settings decode) {
  ForEachScoped([&](std::string_view scoped, std::string_view plain) {
    const auto text = [&](const Settings& side) {
      return side.IsGiven(plain) ? side.ToText(plain) : std::string(kAsIfNotGiven);
    };
    if (text(prefill) != text(decode)) decode.Set(scoped, text(prefill));
  });
  for (const std::string& warning : prefill.warnings()) decode.AddWarning(warning);
  return decode;
}

}  // namespace kvsim::internal
