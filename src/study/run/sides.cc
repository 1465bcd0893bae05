#include "study/run/sides.h"

#include <memory>

#include "settings/prefill.h"
#include "settings/rows.h"
#include "study/run/configure.h"
#include "study/run/speculation.h"

namespace kvsim::internal {
namespace {

void ConnectPrefillSide(Side& prefill, Sides& sides) {
  Settings& whole = sides.main.settings;
  AssumeAcceptance(prefill.settings);
  RecordPrefillSide(prefill.settings, whole);
  sides.config.prefill =
      std::make_shared<EngineConfig>(ConfigureEngine(prefill.settings, prefill.deployment));
  sides.config.transfer_bytes_per_second =
      static_cast<double>(whole.Get(kSetting.kv_transfer_bandwidth));
  if (!whole.IsGiven(kSetting.kv_transfer_bandwidth)) {
    sides.assumptions.emplace_back(
        "each GPU has a 400 Gb/s link of its own for KV transfers; give yours with "
        "--kv-transfer-bandwidth");
  }
}

}  // namespace

Sides DeploySides(const Settings& settings, Tokens longest, const Policies& policies,
                  ModelCache* models) {
  Sides sides = {.main = {.settings = settings}};
  Side& main = sides.main;
  main.deployment = Deploy(main.settings, longest, policies, models);
  sides.prefill = DeployPrefillSide(settings, main.deployment, longest, policies, models);
  sides.assumptions = AssumeAcceptance(main.settings);
  sides.config = ConfigureEngine(main.settings, main.deployment);
  if (sides.prefill) ConnectPrefillSide(*sides.prefill, sides);
  return sides;
}

}  // namespace kvsim::internal
