// Arithmetic with no trace: what `kvsim size` does. Bytes are those of one GPU.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kvsim/json.h"
#include "kvsim/run_summary.h"
#include "kvsim/settings.h"
#include "kvsim/units.h"

namespace kvsim {

// How many sequences of a row's mean length a pool holds.
struct SequencesHeld {
  std::int64_t ideal = 0;  // by their payload alone
  std::int64_t paged = 0;  // in whole blocks
};

// One batch of sequences, while it decodes.
struct SizeRow {
  Tokens tokens = 0;  // of one sequence, or of all in a mixed batch
  std::int64_t batch = 0;
  Bytes logical_bytes = 0;
  Bytes allocated_bytes = 0;
  std::optional<Bytes> total_gpu_bytes;  // with weights and overhead, if the weights are known
  Blocks blocks = 0;
  std::optional<SequencesHeld> held;  // absent if the pool has no bound

  bool fits() const { return !held || held->paged >= batch; }
};

// What SGLang has beside its pool of full layers.
struct OtherPools {
  std::optional<Tokens> window_tokens;
  std::optional<std::int64_t> state_slots;
  std::int64_t max_running_requests = 0;
};

// One way to split an engine's GPUs.
struct ParallelSplit {
  int tensor_parallel_size = 1;
  int data_parallel_size = 1;
  int context_parallel_size = 1;
  bool is_given = false;

  // Absent if the engine would not start so.
  std::optional<Bytes> weights;
  std::optional<Bytes> pool_bytes;
  std::optional<Tokens> token_capacity;  // of all ranks
  std::optional<Tokens> max_model_len;
  std::string error;
};

// The engines that prefill in a disaggregated deployment.
struct SizedPrefill {
  std::int64_t replicas = 0;
  std::int64_t gpus = 0;
  PoolSummary pool;
};

// With disaggregation, all but `gpus` and `prefill` is of the engines that decode.
struct SizeResult {
  std::string engine;  // whose rules are followed
  std::vector<std::string> warnings;
  ModelSummary model;
  std::int64_t gpus = 1;
  std::optional<SizedPrefill> prefill;

  PoolSummary pool;  // its bytes are all that it was given, and not only those of whole blocks
  Blocks blocks_per_request = 0;          // of the greatest length
  std::optional<Tokens> token_slots;      // if every layer is full
  std::optional<double> max_concurrency;  // as vLLM logs it
  std::optional<OtherPools> other_pools;

  std::vector<SizeRow> rows;
  std::vector<ParallelSplit> parallelism;  // for a latent cache on several GPUs
  Settings settings;                       // with every default worked out
};

// Throws Error.
SizeResult SizeDeployment(const Settings& settings);

// The document that --json prints, which docs/sizing.md describes.
Json SizeJson(const SizeResult& result);

// That document, of SizeDeployment.
Json Size(const Settings& settings);

}  // namespace kvsim
