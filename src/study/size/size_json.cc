#include <nlohmann/json.hpp>

#include "kvsim/size.h"
#include "kvsim/version.h"
#include "study/metric/or_null.h"
#include "study/metric/summary_json.h"

namespace kvsim {

using namespace internal;

namespace {

Json SizeRowJson(const SizeRow& row) {
  return {{"tokens", row.tokens},
          {"batch", row.batch},
          {"logical_bytes", row.logical_bytes},
          {"allocated_bytes", row.allocated_bytes},
          {"total_gpu_bytes", ValueOrNull(row.total_gpu_bytes)},
          {"blocks", row.blocks},
          {"ideal_sequences", row.held ? Json(row.held->ideal) : Json()},
          {"paged_sequences", row.held ? Json(row.held->paged) : Json()},
          {"fits", row.held ? Json(row.fits()) : Json()}};
}

Json SizedPoolJson(const SizeResult& result) {
  Json pool = ToJson(result.pool);
  pool["blocks_per_request"] = result.blocks_per_request;
  pool["token_slots"] = ValueOrNull(result.token_slots);
  pool["max_concurrency"] = ValueOrNull(result.max_concurrency);
  if (const auto& others = result.other_pools) {
    pool["window_tokens"] = ValueOrNull(others->window_tokens);
    pool["state_slots"] = ValueOrNull(others->state_slots);
    pool["max_running_requests"] = others->max_running_requests;
  }
  return pool;
}

Json SizedPrefillJson(const SizedPrefill& side) {
  return {{"replicas", side.replicas}, {"gpus", side.gpus}, {"pool", ToJson(side.pool)}};
}

Json SplitJson(const ParallelSplit& split) {
  return {{"tensor_parallel_size", split.tensor_parallel_size},
          {"data_parallel_size", split.data_parallel_size},
          {"decode_context_parallel_size", split.context_parallel_size},
          {"given", split.is_given},
          {"weights_bytes", ValueOrNull(split.weights)},
          {"pool_bytes", ValueOrNull(split.pool_bytes)},
          {"token_capacity", ValueOrNull(split.token_capacity)},
          {"max_model_len", ValueOrNull(split.max_model_len)},
          {"error", split.error.empty() ? Json() : Json(split.error)}};
}

}  // namespace

Json SizeJson(const SizeResult& result) {
  Json rows = Json::array();
  for (const SizeRow& row : result.rows) rows.push_back(SizeRowJson(row));
  Json splits = Json::array();
  for (const ParallelSplit& split : result.parallelism) splits.push_back(SplitJson(split));
  return {{"version", Version()},
          {"engine", result.engine},
          {"warnings", result.warnings},
          {"assumptions", result.model.notes},
          {"model", ToJson(result.model)},
          {"deployment", {{"gpus", result.gpus}}},
          {"bytes_per_token", result.model.bytes_per_token},
          {"state_bytes", result.model.state_bytes},
          {"weights_bytes", ValueOrNull(result.pool.weights_bytes)},
          {"overhead_bytes", result.pool.overhead_bytes},
          {"pool", SizedPoolJson(result)},
          {"prefill", result.prefill ? SizedPrefillJson(*result.prefill) : Json()},
          {"rows", rows},
          {"parallelism", splits},
          {"settings", result.settings.ToJson(kForSize)}};
}

Json Size(const Settings& settings) { return SizeJson(SizeDeployment(settings)); }

}  // namespace kvsim
