#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "base/text_table.h"
#include "kvsim/report.h"

namespace kvsim {

using namespace internal;

namespace {

std::string SizeCell(const Json& bytes) {
  return bytes.is_null() ? "-" : FormatBytes(bytes.get<double>());
}
std::string CountCell(const Json& count) { return FormatCount(count.get<std::int64_t>()); }

std::string WeightsLine(const Json& pool) {
  if (pool["weights_bytes"].is_null()) return "not known, so neither is the total; give --weights";
  const auto source = pool["weights_source"].get<std::string>();
  const char* label = source == "estimate" ? "estimated from the model's dimensions"
                      : source == "given"  ? "as given"
                                           : "from the model's files";
  return SizeCell(pool["weights_bytes"]) + ", " + label;
}

std::string SizeHeading(const Json& result) {
  const Json& pool = result["pool"];
  std::string cache = CountCell(result["bytes_per_token"]) + " bytes a token";
  if (result["state_bytes"] > 0)
    cache += absl::StrFormat(", and %s of state a sequence", SizeCell(result["state_bytes"]));
  std::string limit = CountCell(pool["max_model_len"]) + " tokens a request, " +
                      CountCell(result["settings"]["max-num-batched-tokens"]) + " a step";
  if (!pool["max_concurrency"].is_null()) {
    limit +=
        absl::StrFormat("; vLLM would log %s tokens and a maximum concurrency of %.2fx",
                        CountCell(pool["token_capacity"]), pool["max_concurrency"].get<double>());
  }
  if (pool.contains("max_running_requests")) {
    limit += absl::StrFormat("; at most %s running", CountCell(pool["max_running_requests"]));
  }
  std::string slots;
  if (!pool["token_slots"].is_null() && !pool.contains("max_running_requests"))
    slots = absl::StrFormat("; %s token slots", CountCell(pool["token_slots"]));
  return Wrap("Model     ", result["model"]["description"].get<std::string>()) +
         Wrap("Engine    ",
              result["engine"].get<std::string>() + " on " +
                  FormatCount(result["deployment"]["gpus"].get<std::int64_t>(), "GPU")) +
         Wrap("Cache     ", cache) + Wrap("Weights   ", WeightsLine(pool)) +
         Wrap("Overhead  ",
              SizeCell(result["overhead_bytes"]) + " for activations and buffers; see --overhead") +
         Wrap("Pool      ", pool["description"].get<std::string>() + slots) +
         Wrap("Budget    ", limit);
}

std::string SizeTable(const Json& result) {
  const bool bounded = !result["pool"]["blocks"].is_null();
  TextTable table("r");
  const char* tokens = result["settings"].contains("lengths") ? "Tokens in all" : "Tokens";
  std::vector<std::string> header = {tokens, "Batch", "Logical", "Allocated", "Total GPU"};
  if (bounded) header.insert(header.end(), {"Fits", "Ideal sequences", "Paged sequences"});
  table.Add(header);
  for (const Json& row : result["rows"]) {
    std::vector<std::string> cells = {
        CountCell(row["tokens"]), CountCell(row["batch"]), SizeCell(row["logical_bytes"]),
        SizeCell(row["allocated_bytes"]), SizeCell(row["total_gpu_bytes"])};
    if (bounded) {
      cells.insert(cells.end(),
                   {row["fits"].get<bool>() ? "yes" : "no", CountCell(row["ideal_sequences"]),
                    CountCell(row["paged_sequences"])});
    }
    table.Add(cells);
  }
  return table.ToString();
}

std::string SplitName(const Json& split) {
  std::string name = "TP " + CountCell(split["tensor_parallel_size"]);
  if (split["data_parallel_size"] > 1) name += " x DP " + CountCell(split["data_parallel_size"]);
  if (split["decode_context_parallel_size"] > 1) {
    name += ", DCP " + CountCell(split["decode_context_parallel_size"]);
  }
  return split["given"].get<bool>() ? name + " (given)" : name;
}

std::string ParallelismTable(const Json& splits) {
  if (splits.empty()) return "";
  TextTable table("lr");
  table.Add({"Same GPUs as", "Weights", "Pool", "Tokens, all ranks", "Longest request"});
  for (const Json& split : splits) {
    if (!split["error"].is_null()) {
      table.Add({SplitName(split), "-", "-", "does not start", "-"});
      continue;
    }
    table.Add({SplitName(split), SizeCell(split["weights_bytes"]), SizeCell(split["pool_bytes"]),
               CountCell(split["token_capacity"]), CountCell(split["max_model_len"])});
  }
  return table.ToString() + "\n" +
         Wrap("",
              "TP repeats a latent cache on every GPU. DP gives each rank its own, and repeats "
              "all weights but the experts. DCP deals each request's tokens among the GPUs.");
}

}  // namespace

std::string SizeReport(const Json& result) {
  std::string text = SizeHeading(result) + "\n" + SizeTable(result) + "\n" +
                     ParallelismTable(result["parallelism"]);
  text += Wrap(
      "", result["pool"]["blocks"].is_null()
              ? "Sizes are per GPU. To see how many sequences fit, give --gpu or "
                "--kv-cache-memory-bytes."
              : "Sizes are per GPU. Ideal sequences fill the pool with payload alone; paged ones "
                "take whole blocks, as the engine gives them while decoding.");
  for (const Json& note : result["assumptions"]) text += Wrap("Note: ", note.get<std::string>());
  return text;
}

}  // namespace kvsim
