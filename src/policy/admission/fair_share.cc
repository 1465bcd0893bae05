#include <algorithm>
#include <memory>
#include <span>

#include "kvsim/admission.h"
#include "policy/admission/builtin.h"

namespace kvsim::internal {
namespace {

// The tenants that have requests on a replica share its pool equally. A request that would take its
// tenant past that share lets others pass, unless the tenant has nothing running.
class FairShare final : public AdmissionPolicy {
 public:
  Verdict Admit(const Candidate& request, const EngineView& engine) override {
    // Those ahead of the request that last found no room need not be asked until it would.
    if (engine.running() > 0 && engine.available() < awaited_)
      return Verdict::DeferUntilAvailable(awaited_);
    awaited_ = 0;

    const std::span<const TenantLoad> tenants = engine.tenants();
    const Blocks share = engine.capacity() / std::ssize(tenants);
    const TenantLoad& own = *std::ranges::find(tenants, request.tenant, &TenantLoad::tenant);
    if (tenants.size() > 1 && own.running > 0 &&
        own.blocks + engine.BlocksFor(request.length()) > share) {
      const bool others_may_start = std::ranges::any_of(tenants, [&](const TenantLoad& other) {
        return &other != &own && other.waiting > 0 && (other.running == 0 || other.blocks < share);
      });
      return others_may_start ? Verdict::Skip() : Verdict::Defer();
    }
    const Verdict verdict = AdmitIfPromptFits(request, engine);
    if (verdict.action == Verdict::Action::kDefer) awaited_ = verdict.blocks;
    return verdict;
  }

 private:
  Blocks awaited_ = 0;
};

}  // namespace

std::unique_ptr<AdmissionPolicy> MakeFairShare() { return std::make_unique<FairShare>(); }

}  // namespace kvsim::internal
