// What vLLM and SGLang log as they start: their flags, their release and their pool.
#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"
#include "settings/rows.h"
#include "settings/server/find/find.h"
#include "settings/server/find/python_literal.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

constexpr std::string_view kVllmFlags = "non-default args: ";
constexpr std::string_view kOldVllmFlags = "args: Namespace";
constexpr std::string_view kVllmEngine = ") with config: ";
constexpr std::string_view kSglangFlags = "server_args=";
constexpr std::string_view kSglangPool = "max_total_num_tokens=";

// The rest of the line after each `mark`.
std::vector<std::string_view> AllAfter(std::string_view log, std::string_view mark) {
  std::vector<std::string_view> rests;
  for (std::size_t at = log.find(mark); at != std::string_view::npos; at = log.find(mark)) {
    log.remove_prefix(at + mark.size());
    rests.push_back(log.substr(0, log.find('\n')));
    log.remove_prefix(rests.back().size());
  }
  return rests;
}

std::optional<std::string_view> LastAfter(std::string_view log, std::string_view mark) {
  const std::vector<std::string_view> rests = AllAfter(log, mark);
  return rests.empty() ? std::nullopt : std::optional(rests.back());
}

// "1,234 tokens" is 1234.
std::optional<double> LeadingNumber(std::string_view text) {
  text = Trimmed(text);
  text = text.substr(0, text.find_first_not_of("0123456789,."));
  std::string digits = absl::StrReplaceAll(ToAbsl(text), {{",", ""}});
  if (digits.ends_with('.')) digits.pop_back();
  const std::optional<double> number = ParseReal(digits);
  return number && *number < 1e15 ? number : std::nullopt;
}

// Each rank logs its own, and the smallest binds.
std::optional<double> LeastAfter(std::string_view log, std::string_view mark) {
  std::optional<double> least;
  for (const std::string_view rest : AllAfter(log, mark)) {
    const std::optional<double> number = LeadingNumber(rest);
    if (number && (!least || *number < *least)) least = number;
  }
  return least;
}

void AddNumber(std::string_view name, std::optional<double> number, Server& server) {
  if (number) server.values.push_back({std::string(name), std::llround(*number)});
}

void AddFlags(const Json& flags, Server& server) {
  if (!flags.is_object()) Fail("the log's line of settings cannot be read");
  for (const auto& [name, value] : flags.items()) {
    if (!IsOneOf(name, "subparser dispatch_function config _*")) {
      server.values.push_back({name == "model_tag" ? "model" : name, value});
    }
  }
}

// The engine's line has what vLLM resolved, though only for some settings.
void AddEngineLine(std::string_view line, bool has_flags, Server& server) {
  // Its end is long, and often cut off in a paste.
  line = line.substr(0, line.find(", compilation_config="));
  // Release 0.6 leaves out a comma.
  const Json config = ParsePythonKeywords(
      absl::StrReplaceAll(ToAbsl(line), {{"e multi_step_stream", "e, multi_step_stream"}}));
  const std::string_view wanted =
      has_flags
          ? "enable_prefix_caching enable_chunked_prefill chunked_prefill_enabled max_seq_len"
          : "enable_prefix_caching enable_chunked_prefill chunked_prefill_enabled max_seq_len "
            "model speculative_config dtype *_parallel_size quantization enforce_eager "
            "kv_cache_dtype";
  for (const auto& [key, value] : config.items()) {
    if (!IsOneOf(key, wanted)) continue;
    const std::string name = key == "max_seq_len"               ? "max_model_len"
                             : key == "chunked_prefill_enabled" ? "enable_chunked_prefill"
                                                                : key;
    server.values.push_back(
        {name,
         key == "dtype" ? Json(absl::StrReplaceAll(ValueText(value), {{"torch.", ""}})) : value});
  }
}

void AddVllmPool(std::string_view log, Server& server) {
  std::optional<double> gib = LeastAfter(log, "Available KV cache memory: ");
  if (!gib) gib = LeastAfter(log, "the memory reserved for KV Cache is ");
  // The extensible cache settles its size later, and logs it again.
  if (const auto extended = LastAfter(log, "Extended KV cache to ")) {
    gib = LeadingNumber(extended->substr(extended->find('(') + 1));
  }
  const auto tokens = LastAfter(log, "GPU KV cache size: ");
  const bool is_exact = std::ranges::any_of(server.values, [](const NamedValue& flag) {
    return IsOneOf(flag.name, "kv_cache_memory_bytes num_gpu_blocks_override") &&
           !flag.value.is_null();
  });
  if (is_exact) return;
  if (gib && *gib < 1e6) AddNumber(kSetting.kv_cache_memory_bytes, *gib * kGiB, server);
  if (tokens) {
    AddNumber(kSetting.logged_kv_tokens, LeadingNumber(*tokens), server);
    return;
  }
  for (const std::string_view mark : {"# GPU blocks: ", "# cuda blocks: "}) {
    AddNumber(kSetting.num_gpu_blocks_override, LeastAfter(log, mark), server);
  }
}

std::string VllmPackageIn(std::string_view log) {
  std::string package;
  for (const std::string_view mark : {"█  version ", "server version ", "LLM engine (v"}) {
    if (const auto release = LastAfter(log, mark)) {
      const std::size_t digit = release->find_first_of("0123456789");
      package = "vllm==" + std::string(release->substr(std::min(digit, release->size()), 16));
    }
  }
  return package;
}

Server VllmServerIn(std::string_view log, std::string package) {
  Server server = {.package = std::move(package)};
  const auto flags = LastAfter(log, kVllmFlags);
  const auto old_flags = LastAfter(log, kOldVllmFlags);
  if (flags || old_flags) AddFlags(ParsePythonLiteral(flags ? *flags : *old_flags), server);
  server.lists_defaults = !flags;
  if (const auto line = LastAfter(log, kVllmEngine))
    AddEngineLine(*line, flags || old_flags, server);
  AddNumber(kSetting.max_num_batched_tokens,
            LeastAfter(log, "is enabled with max_num_batched_tokens="), server);
  if (const auto fitted = LastAfter(log, "Auto-fit max_model_len: reduced from ")) {
    AddNumber(kSetting.max_model_len, LeastAfter(*fitted, " to "), server);
  }
  if (const auto state = LastAfter(log, "Asynchronous scheduling is ")) {
    server.values.push_back({"async_scheduling", state->starts_with("enabled")});
  }
  AddVllmPool(log, server);
  return server;
}

Server SglangServerIn(std::string_view log) {
  Server server = {.kind = ServerKind::kSglang, .lists_defaults = true, .is_resolved = true};
  if (const auto flags = LastAfter(log, kSglangFlags)) AddFlags(ParsePythonLiteral(*flags), server);
  if (const auto pool = LastAfter(log, kSglangPool)) {
    AddNumber(kSetting.logged_kv_tokens, LeastAfter(log, kSglangPool), server);
    AddNumber(kSetting.max_num_seqs, LeastAfter(*pool, "max_running_requests="), server);
    AddNumber("context_length", LeastAfter(*pool, "context_len="), server);
    AddNumber("chunked_prefill_size", LeastAfter(*pool, "chunked_prefill_size="), server);
  }
  AddNumber("max_mamba_cache_size", LeastAfter(log, "max_mamba_cache_size: "), server);
  return server;
}

// A script that searches a log for these marks has no value after them.
bool HasLogged(std::string_view log, std::string_view mark, std::string_view openings) {
  return std::ranges::any_of(AllAfter(log, mark), [&](std::string_view rest) {
    return IsOneOf(rest.substr(0, 16), openings);
  });
}

}  // namespace

bool FindInLog(std::string_view text, Findings& findings) {
  const std::string log = absl::StrReplaceAll(ToAbsl(text), {{"\u00A0", " "}});
  const bool is_sglang = HasLogged(log, kSglangFlags, "ServerArgs(* {'*");
  const bool is_vllm = HasLogged(log, kVllmFlags, "{*") || HasLogged(log, kOldVllmFlags, "(*") ||
                       HasLogged(log, kVllmEngine, "model=*");
  if (!is_sglang && !is_vllm) return false;
  // After a restart, the last start counts.
  const std::string_view mark = is_sglang ? kSglangFlags : kVllmFlags;
  const std::vector<std::string_view> starts = AllAfter(log, mark);
  std::string_view last = log;
  if (starts.size() > 1 && starts.front() != starts.back()) {
    last.remove_prefix(static_cast<std::size_t>(starts.back().data() - log.data()) - mark.size());
    findings.notes.emplace_back("the log has several different starts, and the last was read");
  }
  findings.Add(is_sglang ? SglangServerIn(last) : VllmServerIn(last, VllmPackageIn(log)));
  if (!Contains(last, is_sglang ? kSglangPool : "KV cache size: ") &&
      !Contains(last, " blocks: ") && !Contains(last, "Available KV cache memory")) {
    findings.notes.emplace_back("the log ends before the size of the pool");
  }
  return true;
}

}  // namespace kvsim::internal
