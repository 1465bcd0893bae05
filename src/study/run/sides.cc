#include "study/run/sides.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kvsim/error.h"
#include "settings/prefill.h"
#include "settings/rows.h"
#include "study/run/configure.h"
#include "study/run/speculation.h"

namespace kvsim::internal {
namespace {

Side DeploySide(Settings settings, Tokens longest, const Policies& policies, ModelCache* models) {
  Deployment deployment = Deploy(settings, longest, policies, models);
  return {std::move(settings), std::move(deployment)};
}

void AddPrefillSide(Settings settings, Tokens longest, const Policies& policies, ModelCache* models,
                    Sides& sides) {
  settings.Set(kSetting.replicas, settings.Get(kSetting.prefill_replicas));
  AssumeAcceptance(settings);
  try {
    sides.prefill = DeploySide(std::move(settings), longest, policies, models);
  } catch (const Error& error) {
    throw Error(absl::StrCat("on the prefill side, ", error.what()));
  }
  const Side& prefill = *sides.prefill;
  sides.config.prefill =
      std::make_shared<EngineConfig>(ConfigureEngine(prefill.settings, prefill.deployment));

  Settings& whole = sides.main.settings;
  RecordPrefillSide(prefill.settings, whole);
  sides.config.transfer_bytes_per_second =
      static_cast<double>(whole.Get(kSetting.kv_transfer_bandwidth));
  if (!whole.IsGiven(kSetting.kv_transfer_bandwidth)) {
    sides.assumptions.emplace_back(
        "each GPU has a 400 Gb/s link of its own for KV transfers; give yours with "
        "--kv-transfer-bandwidth");
  }
  for (const std::string& warning : prefill.deployment.warnings) {
    if (std::ranges::count(sides.main.deployment.warnings, warning) == 0)
      sides.warnings.push_back("on the prefill side, " + warning);
  }
}

}  // namespace

Sides DeploySides(const Settings& settings, Tokens longest, const Policies& policies,
                  ModelCache* models) {
  Sides sides;
  sides.main = DeploySide(settings, longest, policies, models);
  sides.assumptions = AssumeAcceptance(sides.main.settings);
  sides.warnings = sides.main.deployment.warnings;
  sides.config = ConfigureEngine(sides.main.settings, sides.main.deployment);
  if (settings.Get(kSetting.prefill_replicas) > 0) {
    AddPrefillSide(PrefillSide(settings), longest, policies, models, sides);
  } else if (HasPrefillSettings(settings)) {
    sides.warnings.emplace_back("the prefill.* settings have no effect without --prefill-replicas");
  }
  if (settings.IsGiven(kSetting.acceptance_length) && sides.config.cache.speculation.drafts == 0) {
    sides.warnings.emplace_back(
        "--acceptance-length has no effect without --speculative-method and "
        "--num-speculative-tokens");
  }
  return sides;
}

}  // namespace kvsim::internal
