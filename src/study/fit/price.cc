#include "study/fit/price.h"

#include <cmath>

#include "base/fail.h"
#include "model/gpu.h"
#include "settings/prefill.h"
#include "settings/rows.h"

namespace kvsim::internal {

PriceList::PriceList(const std::map<std::string, double>& prices) {
  for (const auto& [name, price] : prices) {
    if (!std::isfinite(price) || price <= 0) Fail("--gpu-price: %s must cost more than 0", name);
    if (!prices_.emplace(FindGpu(name).name, price).second) {
      Fail("--gpu-price names %s twice", FindGpu(name).name);
    }
  }
}

double PriceList::PriceOf(const Settings& settings) const {
  if (!settings.Has(kSetting.gpu)) Fail("--gpu-price needs --gpu, to say which price applies");
  const std::string name(FindGpu(settings.Get(kSetting.gpu)).name);
  const auto found = prices_.find(name);
  if (found == prices_.end()) Fail("--gpu-price has no price for %s; add %s=PRICE", name, name);
  return found->second;
}

std::optional<double> PriceList::CostPerHour(const RunSummary& run) const {
  if (prices_.empty()) return std::nullopt;
  const std::int64_t prefill_gpus = run.prefill ? run.prefill->gpus : 0;
  return static_cast<double>(run.deployment.gpus - prefill_gpus) * PriceOf(run.settings) +
         (run.prefill ? static_cast<double>(prefill_gpus) * PriceOf(PrefillSide(run.settings)) : 0);
}

}  // namespace kvsim::internal
