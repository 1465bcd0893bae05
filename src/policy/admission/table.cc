#include <utility>

#include "base/fail.h"
#include "kvsim/policies.h"
#include "policy/admission/builtin.h"
#include "policy/choices.h"

namespace kvsim {

using namespace internal;

Policies::Policies() {
  using Defaults = decltype(AdmissionEntry::defaults);
  const Defaults sglang = {
      {"victim", "least-generated"}, {"batching", "prefill-first"}, {"cache-style", "radix"}};
  const Defaults trtllm = {{"cache-style", "computed"}};
  const Defaults lightllm = {
      {"batching", "prefill-first"}, {"cache-style", "computed"}, {"async-scheduling", "false"}};
  const Defaults orca = {{"enable-prefix-caching", "false"}};

  admissions_ = {
      {.name = "vllm",
       .help = "start when the prompt fits; preempt when memory runs out",
       .make = MakeVllmAdmission,
       .reads_cap = false},
      {.name = "sglang",
       .help = "SGLang's scheduler, which leaves room for a decaying share of the caps",
       .make = MakeSglangAdmission,
       .defaults = sglang},
      {.name = "trtllm-no-evict",
       .help = "start when every running request could still reach its cap",
       .make = MakeTrtllmNoEvict,
       .defaults = trtllm,
       .full_attention_rules = true},
      {.name = "trtllm-max-utilization",
       .help = "start when the prompt fits, and take all its blocks at once",
       .make = MakeTrtllmMaxUtilization,
       .defaults = trtllm,
       .reads_cap = false,
       .full_attention_rules = true},
      {.name = "static-batch",
       .help = "as trtllm-no-evict, but only while nobody is generating",
       .make = MakeStaticBatch,
       .defaults = trtllm,
       .full_attention_rules = true},
      {.name = "lightllm",
       .help = "start when the predicted peak of memory fits",
       .make = MakeLightllmAdmission,
       .defaults = lightllm,
       .full_attention_rules = true},
      {.name = "orca-max",
       .help = "reserve a contiguous region for the length limit",
       .make = MakeOrcaMax,
       .defaults = orca,
       .reads_cap = false,
       .full_attention_rules = true,
       .reserves_limit = true},
      {.name = "orca-pow2",
       .help = "reserve a contiguous region for the true output, up to a power of two",
       .make = MakeOrcaPow2,
       .defaults = orca,
       .oracle = true,
       .reads_cap = false,
       .full_attention_rules = true},
      {.name = "orca-oracle",
       .help = "reserve a contiguous region for the true output",
       .make = MakeOrcaOracle,
       .defaults = orca,
       .oracle = true,
       .reads_cap = false,
       .full_attention_rules = true},
      {.name = "fair-share",
       .help = "as vllm, but a tenant past an equal share of the pool lets the others pass",
       .make = MakeFairShare,
       .reads_cap = false},
      {.name = "shed-by-ttft",
       .help = "as vllm, but turn away a request whose first token would come after --ttft-target",
       .make = MakeTtftShedding,
       .reads_cap = false},
  };
}

Policies& Policies::Add(AdmissionEntry entry) {
  for (const AdmissionEntry& known : admissions_) {
    if (known.name == entry.name) Fail("an admission policy is already named \"%s\"", entry.name);
  }
  admissions_.push_back(std::move(entry));
  return *this;
}

AdmissionEntry Policies::Admission(const std::string& name) const {
  if (name.find(".py:") == std::string::npos) return Choose(admissions_, "admission", name);
  if (!loader_) {
    Fail(
        "--admission %s: Python policies need the kvsim command of the Python package; run "
        "`pip install .` in kvsim's folder",
        name);
  }
  return loader_(name);
}

}  // namespace kvsim
