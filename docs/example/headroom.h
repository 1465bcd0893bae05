#pragma once

#include <kvsim/policies.h>

#include <algorithm>
#include <cstddef>

// Admits a request only if every running request, and it too, has room for 256 more tokens.
class Headroom final : public kvsim::AdmissionPolicy {
 public:
  kvsim::Verdict Admit(const kvsim::Candidate& request, const kvsim::EngineView& engine) override {
    if (engine.running() == 0) return kvsim::Verdict::Admit();  // waiting would free nothing
    kvsim::Blocks need = request.prompt_need + Growth(request, engine);
    for (std::size_t i = 0; i < engine.running(); ++i) need += Growth(engine.Running(i), engine);
    return need <= engine.available() ? kvsim::Verdict::Admit() : kvsim::Verdict::Defer();
  }

 private:
  static constexpr kvsim::Tokens kLookAhead = 256;

  static kvsim::Blocks Growth(const kvsim::RequestView& request, const kvsim::EngineView& engine) {
    const kvsim::Tokens ahead = std::min(kLookAhead, request.max_tokens - request.generated);
    return engine.BlocksFor(request.length() + ahead) - engine.BlocksFor(request.length());
  }
};

inline kvsim::Policies MyPolicies() { return kvsim::Policies().Add<Headroom>("headroom"); }
