#include "study/check/baseline.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/text_file.h"
#include "study/metric/metric_text.h"

namespace kvsim::internal {
namespace {

constexpr const char* kBaselineFormat = "kvsim-baseline";
constexpr int kBaselineVersion = 1;

}  // namespace

std::string BaselinePath(const std::string& scenario_file) {
  return std::filesystem::path(scenario_file).replace_extension(".baseline.json");
}

Baseline ReadBaseline(const std::string& path) {
  if (std::error_code error; !std::filesystem::exists(path, error)) return {};
  try {
    // Not Json: an ordered object takes quadratic time to read.
    const auto file = nlohmann::json::parse(ReadTextFile(path));
    if (file.at("format") != kBaselineFormat) Fail("%s:1: not a kvsim baseline", path);
    if (const int version = file.at("version"); version != kBaselineVersion) {
      Fail("%s:1: this kvsim reads baselines of version %d, not %d; upgrade it", path,
           kBaselineVersion, version);
    }
    return file.at("scenarios").get<Baseline>();
  } catch (const nlohmann::json::exception& error) {
    Fail("%s:1: damaged; restore it, or write it anew with --update-baseline (%s)", path,
         error.what());
  }
}

std::string BaselineText(const Baseline& baseline) {
  Json file = {{"format", kBaselineFormat}, {"version", kBaselineVersion}};
  for (const auto& [scenario, values] : baseline) {
    Json& stored = file["scenarios"][scenario];
    for (const auto& [metric, value] : values) stored[metric] = NumberJson(value);
  }
  return file.dump(2) + "\n";
}

}  // namespace kvsim::internal
