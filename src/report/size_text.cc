#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "base/text_table.h"
#include "kvsim/report.h"
#include "report/rows.h"
#include "settings/rows.h"

namespace kvsim {

using namespace internal;

namespace {

std::string SizeCell(std::optional<Bytes> bytes) { return bytes ? FormatBytes(*bytes) : "-"; }

std::string WeightsLine(const PoolSummary& pool) {
  if (!pool.weights_bytes) return "not known, so neither is the total; give --weights";
  const char* label = pool.weights_source == "estimate" ? "estimated from the model's dimensions"
                      : pool.weights_source == "given"  ? "as given"
                                                        : "from the model's files";
  return SizeCell(pool.weights_bytes) + ", " + label;
}

std::string BudgetLine(const SizeResult& result) {
  std::string line = FormatCount(result.pool.max_model_len) + " tokens a request, " +
                     FormatCount(result.settings.Get(kSetting.max_num_batched_tokens)) + " a step";
  if (result.max_concurrency) {
    absl::StrAppendFormat(&line, "; vLLM would log %s tokens and a maximum concurrency of %.2fx",
                          FormatCount(result.pool.token_capacity.value_or(0)),
                          *result.max_concurrency);
  }
  if (result.other_pools) {
    line += "; at most " + FormatCount(result.other_pools->max_running_requests) + " running";
  }
  return line;
}

std::string PrefillLine(const SizedPrefill& side) {
  return absl::StrFormat("%s on %s; all other figures are of the decode side. Each pool is %s",
                         FormatCount(side.replicas, "replica"), FormatCount(side.gpus, "GPU"),
                         side.pool.description);
}

std::string SizeHeading(const SizeResult& result) {
  std::string cache = FormatCount(result.model.bytes_per_token) + " bytes a token";
  if (result.model.state_bytes > 0) {
    cache += ", and " + SizeCell(result.model.state_bytes) + " of state a sequence";
  }
  std::string pool = result.pool.description;
  if (result.token_slots && !result.other_pools) {
    pool += "; " + FormatCount(*result.token_slots) + " token slots";
  }
  return Wrap("Model     ", result.model.description) +
         Wrap("Engine    ", result.engine + " on " + FormatCount(result.gpus, "GPU")) +
         Wrap("Cache     ", cache) + Wrap("Weights   ", WeightsLine(result.pool)) +
         Wrap("Overhead  ", SizeCell(result.pool.overhead_bytes) +
                                " for activations and buffers; see --overhead") +
         Wrap("Pool      ", pool) + Wrap("Budget    ", BudgetLine(result)) +
         (result.prefill ? Wrap("Prefill   ", PrefillLine(*result.prefill)) : "");
}

std::string SizeTable(const SizeResult& result) {
  TextTable table("r");
  const char* tokens = result.settings.Has(kSetting.lengths) ? "Tokens in all" : "Tokens";
  Row header = {tokens, "Batch", "Logical", "Allocated", "Total GPU"};
  if (result.pool.blocks)
    header.insert(header.end(), {"Fits", "Ideal sequences", "Paged sequences"});
  table.Add(header);
  for (const SizeRow& row : result.rows) {
    Row cells = {FormatCount(row.tokens), FormatCount(row.batch), SizeCell(row.logical_bytes),
                 SizeCell(row.allocated_bytes), SizeCell(row.total_gpu_bytes)};
    if (row.held) {
      cells.insert(cells.end(), {row.fits() ? "yes" : "no", FormatCount(row.held->ideal),
                                 FormatCount(row.held->paged)});
    }
    table.Add(cells);
  }
  return table.ToString();
}

std::string SplitName(const ParallelSplit& split) {
  std::string name = "TP " + FormatCount(split.tensor_parallel_size);
  if (split.data_parallel_size > 1) name += " x DP " + FormatCount(split.data_parallel_size);
  if (split.context_parallel_size > 1) name += ", DCP " + FormatCount(split.context_parallel_size);
  return split.is_given ? name + " (given)" : name;
}

std::string ParallelismTable(const std::vector<ParallelSplit>& splits) {
  if (splits.empty()) return "";
  TextTable table("lr");
  table.Add({"Same GPUs as", "Weights", "Pool", "Tokens, all ranks", "Longest request"});
  for (const ParallelSplit& split : splits) {
    table.Add({SplitName(split), SizeCell(split.weights), SizeCell(split.pool_bytes),
               split.token_capacity ? FormatCount(*split.token_capacity) : "does not start",
               split.max_model_len ? FormatCount(*split.max_model_len) : "-"});
  }
  return table.ToString() + "\n" +
         Wrap("",
              "TP repeats a latent cache on every GPU. DP gives each rank its own, and repeats "
              "all weights but the experts. DCP deals each request's tokens among the GPUs.");
}

}  // namespace

std::string TextReport(const SizeResult& result) {
  const char* const key =
      result.pool.blocks
          ? "Sizes are per GPU. Ideal sequences fill the pool with payload alone; paged ones take "
            "whole blocks, as the engine gives them while decoding."
          : "Sizes are per GPU. To see how many sequences fit, give --gpu or "
            "--kv-cache-memory-bytes.";
  return SizeHeading(result) + "\n" + SizeTable(result) + "\n" +
         ParallelismTable(result.parallelism) + Wrap("", key) +
         Paragraphs("Note: ", result.model.notes);
}

}  // namespace kvsim
