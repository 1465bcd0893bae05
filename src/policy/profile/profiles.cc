// The table of engine releases. docs/development.md says how to add one.
#include <array>

#include "policy/profile/profile.h"

namespace kvsim::internal {
namespace {

// The table of settings and EngineRules have the newest vLLM's values. These depend on the GPU.
constexpr ProfileDefault kVllm036Defaults[] = {
    {"max-num-batched-tokens", "2048", 1},
    {"max-num-seqs", "256", 1},
    {"max-num-batched-tokens", "8192", 70 * kGiB, "a100"},
    {"max-num-seqs", "1024", 70 * kGiB, "a100"},
    {"max-num-batched-tokens", "16384", 160 * kGiB},
};
constexpr EngineProfile kVllm036 = {.engine = "vllm",
                                    .title = "vLLM",
                                    .since = {0, 35},
                                    .release = "0.36.0",
                                    .defaults = kVllm036Defaults};

constexpr ProfileDefault kVllm033Defaults[] = {{"block-size", "16"},
                                               {"enable-extensible-kv-cache", "false"}};
constexpr std::string_view kVllm033Lacks[] = {
    "cache-aware-admission-window", "cache-aware-admission-threshold", "async-scheduling-depth"};
constexpr EngineProfile kVllm033 = {.engine = "vllm",
                                    .title = "vLLM",
                                    .since = {0, 29},
                                    .release = "0.33.0",
                                    .base = &kVllm036,
                                    .defaults = kVllm033Defaults,
                                    .lacks = kVllm033Lacks,
                                    .rules = {
                                        .groups_mix_shapes = false,
                                        .promotes_any_windows = false,
                                        .state_refuses_retention_interval = false,
                                        .retains_prompt_end = false,
                                        .hits_older_copy_of_state = false,
                                        .keeps_resume_state = false,
                                        .demotes_superseded_states = false,
                                        .detaches_state_checkpoint = false,
                                        .threshold_needs_chunking = false,
                                        .offload_stores_in_part = false,
                                        .offload_waits_only_for_hit = false,
                                        .offload_finds_junction = false,
                                        .counts_loaded_state_apart = false,
                                        .triton_kernels_checkpoint = false,
                                        .pages_wide_heads_freely = false,
                                        .has_later_v41_kernels = false,
                                        .mtp_limits_length = false,
                                    }};

constexpr EngineRules With(EngineRules rules, bool EngineRules::* rule, bool value) {
  rules.*rule = value;
  return rules;
}

constexpr EngineProfile kVllm034 = {.engine = "vllm",
                                    .title = "vLLM",
                                    .since = {0, 34},
                                    .release = kVllm033.release,
                                    .base = &kVllm036,
                                    .rules = kVllm033.rules};

// Releases that have the rules of `later`, and some defaults of their own.
constexpr EngineProfile Before(const EngineProfile& later, ReleaseNumber since,
                               std::span<const ProfileDefault> defaults) {
  EngineProfile profile = later;
  profile.since = since;
  profile.base = &later;
  profile.defaults = defaults;
  return profile;
}

constexpr EngineProfile WithOlderPool(EngineProfile profile) {
  profile.rules.reserves_graph_memory = false;
  profile.rules.logs_tokens_of_requests = false;
  return profile;
}

// Each was read in the source of the releases on both sides of it.
constexpr ProfileDefault kVllm028Defaults[] = {{"prefix-cache-retention-interval", "None"}};
constexpr ProfileDefault kVllm020Defaults[] = {{"max-num-batched-tokens", "8192", 160 * kGiB}};
constexpr ProfileDefault kVllm014Defaults[] = {{"gpu-memory-utilization", "0.9"}};
constexpr ProfileDefault kVllm08Defaults[] = {{"async-scheduling", "false"}};
constexpr ProfileDefault kVllm04Defaults[] = {{"enable-prefix-caching", "false"},
                                              {"max-num-seqs", "256"}};
constexpr EngineProfile kVllm028 = Before(kVllm033, {0, 28}, kVllm028Defaults);
constexpr EngineProfile kVllm020 = Before(kVllm028, {0, 20}, kVllm020Defaults);
constexpr EngineProfile kVllm014 = WithOlderPool(Before(kVllm020, {0, 14}, kVllm014Defaults));
constexpr EngineProfile kVllm08 = Before(kVllm014, {0, 8}, kVllm08Defaults);
constexpr EngineProfile kVllm04 = Before(kVllm08, {0, 4}, kVllm04Defaults);

// What belongs to an admission rule, such as its victim, comes with that rule instead.
constexpr ProfileDefault kSglangDefaults[] = {
    {"admission", "sglang"},
    {"cache-style", "radix"},
    {"batching", "prefill-first"},
    {"victim", "least-generated"},
    {"block-size", "1"},
    {"max-num-batched-tokens", "2048", 1},
    {"max-num-batched-tokens", "4096", 20 * kGiB},
    {"max-num-batched-tokens", "8192", 60 * kGiB},
    {"max-num-batched-tokens", "16384", 160 * kGiB},
};
constexpr EngineProfile kSglang10 = {
    .engine = "sglang",
    .title = "SGLang",
    .since = {0, 1},
    .release = "1.0.1",
    .defaults = kSglangDefaults,
    .rules = With(kVllm033.rules, &EngineRules::float32_states, true)};

// These two are their admission rules and defaults, on vLLM's scheduler.
constexpr ProfileDefault kTrtllmDefaults[] = {
    {"admission", "trtllm-no-evict"},   {"async-scheduling", "false"}, {"block-size", "32"},
    {"max-num-batched-tokens", "8192"}, {"max-num-seqs", "2048"},
};
constexpr EngineProfile kTrtllm = {.engine = "trtllm",
                                   .title = "TensorRT-LLM",
                                   .base = &kVllm033,
                                   .defaults = kTrtllmDefaults,
                                   .rules = kVllm033.rules};

constexpr ProfileDefault kLightllmDefaults[] = {
    {"admission", "lightllm"},
    {"async-scheduling", "false"},
    {"block-size", "1"},
    {"max-num-batched-tokens", "16384"},
    {"long-prefill-token-threshold", "8192"},
    {"max-num-seqs", "256"},
};
constexpr EngineProfile kLightllm = {.engine = "lightllm",
                                     .title = "LightLLM",
                                     .base = &kVllm033,
                                     .defaults = kLightllmDefaults,
                                     .rules = kVllm033.rules};

constexpr std::array kEngineProfiles = {&kVllm036,  &kVllm034, &kVllm033, &kVllm028,
                                        &kVllm020,  &kVllm014, &kVllm08,  &kVllm04,
                                        &kSglang10, &kTrtllm,  &kLightllm};

}  // namespace

std::span<const EngineProfile* const> EngineProfiles() { return kEngineProfiles; }

}  // namespace kvsim::internal
