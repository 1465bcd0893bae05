#pragma once

#include <kvsim/policies.h>

#include <algorithm>
#include <cstdint>

// Admits a request only if every running request, and it too, has room for 256 more tokens.
class Headroom final : public kvsim::AdmissionPolicy {
 public:
  kvsim::Verdict Admit(const kvsim::Candidate& request, const kvsim::EngineView& engine) override {
    const auto running = static_cast<std::int64_t>(engine.running());
    if (request.chunk_need > engine.available()) return kvsim::Verdict::Defer();
    if (running == 0) return kvsim::Verdict::Admit();  // waiting would free nothing
    const kvsim::Tokens ahead = std::min(kLookAhead, engine.totals().output_left / running);
    const kvsim::Blocks need = request.prompt_need + (running + 1) * engine.BlocksFor(ahead);
    return need <= engine.available() ? kvsim::Verdict::Admit() : kvsim::Verdict::Defer();
  }

 private:
  static constexpr kvsim::Tokens kLookAhead = 256;
};

inline kvsim::Policies MyPolicies() { return kvsim::Policies().Add<Headroom>("headroom"); }
