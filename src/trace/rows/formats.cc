#include "trace/rows/formats.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/text.h"
#include "kvsim/trace_reader.h"

namespace kvsim {

using namespace internal;

constexpr std::string_view internal::kCommonColumns =
    "prompt=input_length|input_tokens|prompt_tokens|prompt_length|prompt_len|input_len|input_toks|"
    "num_prompt_tokens|num_input_tokens|num_prefill_tokens|prefill_tokens|context_tokens|"
    "request_tokens|prompt_token_count|input_token_count|input_sequence_length|tokens_in|in_tokens|"
    "isl|usage.prompt_tokens|usage.input_tokens|response.usage.prompt_tokens|"
    "response.usage.input_tokens|"
    "gen_ai.usage.prompt_tokens|gen_ai.usage.input_tokens|attributes.gen_ai.usage.prompt_tokens,"
    "output=output_length|output_tokens|completion_tokens|completion_length|output_len|output_toks|"
    "num_output_tokens|num_generated_tokens|num_decode_tokens|decode_tokens|generated_tokens|"
    "response_tokens|response_length|output_sequence_length|output_token_count|tokens_out|"
    "out_tokens|osl|usage.completion_tokens|usage.output_tokens|response.usage.completion_tokens|"
    "response.usage.output_tokens|"
    "gen_ai.usage.completion_tokens|gen_ai.usage.output_tokens|"
    "attributes.gen_ai.usage.completion_tokens,"
    "cache_read=cache_read_input_tokens|usage.cache_read_input_tokens|"
    "response.usage.cache_read_input_tokens,"
    "cache_write=cache_creation_input_tokens|usage.cache_creation_input_tokens|"
    "response.usage.cache_creation_input_tokens,"
    "time=arrival_time|arrived_at|arrival|request_start_time|start_time|started_at|request_time|"
    "received_at|timestamp|created_time|created_at|created|datetime|date|time|ts|t,"
    "hash_ids=hash_ids|block_hash_ids|block_hashes,"
    "block_size=trace_block_size,"
    "prompt_ids=input_tok_ids|prompt_token_ids|input_token_ids|input_ids,"
    "output_ids=output_tok_ids|output_token_ids|output_ids,"
    "session=session_id|conversation_id|session|thread_id,"
    "tenant=tenant|tenant_id,"
    "ttft=ttft_ms|ttft_s,"
    "latency=latency_ms|latency_s,"
    "priority=priority,"
    "max_tokens=max_tokens|max_completion_tokens|max_new_tokens|max_output_tokens,"
    "n=n|gen_ai.request.n|attributes.gen_ai.request.n,"
    "model=model|model_name,"
    "status=status|status_code|success,"
    "error=error";

namespace {

constexpr std::string_view kMooncakeColumns =
    "time=timestamp|created_time,block_size=trace_block_size|block_size,id=request_id,"
    "wait_for=wait_for,delay=delay|delay_ms,tool_wait=tool_wait_ms,spans=spans,version=kvsim";

// Earlier rows win, so a format comes before any whose keys it borrows.
constexpr std::array kFormats = {
    // As `kvsim trace convert` writes it: every link between rows is spelled out.
    Format{.name = "mooncake",
           .marks = "kvsim input_length",
           .columns = kMooncakeColumns,
           .time_unit = kMillisecond,
           .turns_continue = false},
    Format{.name = "qwen-bailian",
           .marks = "chat_id input_length hash_ids|parent_chat_id",
           .columns = "time=timestamp,id=chat_id,parent=parent_chat_id",
           .time_unit = kSecond,
           .block_size = 16},
    Format{.name = "ragpulse",
           .marks = "hash_ids.sys_prompt|hash_ids.passages_ids",
           .columns = "time=timestamp,hash_ids=",
           .time_unit = kSecond,
           .turns_continue = false,
           .note = "the ids name chunks of unknown length, so they are not used"},
    Format{.name = "ragpulse",
           .marks = "timestamp$ input_length output_length",
           .columns = "time=timestamp",
           .time_unit = kSecond},
    Format{.name = "mooncake",
           .marks = "block_size|created_time hash_ids|input_length",
           .columns = kMooncakeColumns,
           .time_unit = kMillisecond,
           .epoch_tells_unit = true,
           .block_size = 512,
           .turns_wait = true},
    Format{.name = "mooncake",
           .marks = "hash_ids|input_length|delay|delay_ms|wait_for "
                    "input_length|input_tokens output_length|output_tokens",
           .columns = kMooncakeColumns,
           .time_unit = kMillisecond,
           .block_size = 512,
           .turns_wait = true},
    Format{.name = "azure", .marks = "timestamp context_tokens generated_tokens"},
    Format{.name = "burstgpt",
           .marks = "request_tokens response_tokens log_type",
           .columns = "time=timestamp",
           .time_unit = kSecond},
    Format{.name = "vidur",
           .marks = "num_prefill_tokens num_decode_tokens",
           .columns = "time=arrived_at",
           .time_unit = kSecond,
           .block_size = 16},
    Format{.name = "weka",
           .marks = "requests hash_id_scope|block_size",
           .columns = "time=t,prompt=in,output=out",
           .time_unit = kSecond,
           .block_size = 64,
           .nesting = Nesting::kConversation,
           .note = "each conversation starts on its own clock"},
    Format{.name = "dynamo",
           .marks = "schema|event.schema event_type|event.event_type",
           .columns = "event=event_type,time=request.request_received_ms,"
                      "prompt=request.replay.input_length|request.input_tokens,"
                      "output=request.output_tokens,hash_ids=request.replay.input_sequence_hashes,"
                      "block_size=request.replay.trace_block_size,model=request.model,"
                      "session=agent_context.session_id|agent_context.trajectory_id",
           .wrapper = "event",
           .event = "request_end",
           .failures_lack_lengths = true},
    Format{.name = "aiperf",
           .marks = "metrics metadata.request_start_ns|metadata.timestamp_ns",
           .columns = "time=metadata.request_start_ns|metadata.timestamp_ns,"
                      "prompt=metrics.input_sequence_length.value,"
                      "output=metrics.output_sequence_length.value,"
                      "session=metadata.conversation_id",
           .failures_lack_lengths = true},
    Format{.name = "llmservingsim",
           .marks = "input_toks|sub_requests",
           .columns = "time=arrival_time",
           .time_unit = kSecond},
    Format{.name = "vllm-bench",
           .marks = "input_lens output_lens",
           .columns = "time=start_times,prompt=input_lens,output=output_lens,error=errors,"
                      "max_tokens=",
           .time_unit = kSecond,
           .nesting = Nesting::kArrays},
    Format{.name = "guidellm",
           .marks = "benchmarks",
           .columns = "time=request_start_time|info.timings.request_start|start_time",
           .time_unit = kSecond,
           .nesting = Nesting::kBenchmarks,
           .failures_lack_lengths = true,
           .note = "the benchmarks of a report follow each other as they were run"},
    // SGLang logs each of a request's n samples by itself.
    Format{.name = "sglang",
           .marks = "event rid obj",
           .columns = "event=event,time=out.meta_info.request_received_ts,end_time=timestamp,"
                      "latency=out.meta_info.e2e_latency,prompt=out.meta_info.prompt_tokens,"
                      "output=out.meta_info.completion_tokens,prompt_ids=obj.input_ids,"
                      "output_ids=out.output_ids,max_tokens=obj.sampling_params.max_new_tokens,"
                      "status=out.meta_info.finish_reason.type",
           .time_unit = kSecond,
           .event = "request.finished",
           .failures_lack_lengths = true},
    // A hit in the gateway's cache of responses never reached an engine.
    Format{.name = "litellm",
           .marks = "start_time prompt_tokens call_type|spend",
           .columns = "error=cache_hit",
           .failures_lack_lengths = true},
    Format{.name = "blis",
           .marks = "arrival_time_us input_tokens prefix_length",
           .columns = "prefix_group=prefix_group,prefix_tokens=prefix_length"},
    Format{.name = "generic"},
};

std::string MarkOf(std::string_view key) {
  return PlainName(key) + (key.ends_with('$') ? "$" : "");
}

bool HasMarks(const Format& format, const std::vector<std::string>& present) {
  for (const std::string_view choice : SplitAt(' ', format.marks)) {
    const std::vector<std::string_view> keys = SplitAt('|', choice);
    const auto is_present = [&](auto key) { return std::ranges::count(present, MarkOf(key)) > 0; };
    if (std::ranges::none_of(keys, is_present)) return false;
  }
  return true;
}

}  // namespace

std::string internal::PlainName(std::string_view name) {
  std::string plain;
  for (const char c : name) {
    const bool beyond_ascii = !absl::ascii_isascii(c);
    if (absl::ascii_isalnum(c) || beyond_ascii) plain += absl::ascii_tolower(c);
  }
  return plain;
}

std::vector<std::string> TraceFormatNames() {
  std::vector<std::string> names;
  for (const Format& format : kFormats) {
    if (std::ranges::count(names, format.name) == 0) names.emplace_back(format.name);
  }
  return names;
}

const Format& internal::RecogniseFormat(const std::vector<std::string>& keys,
                                        std::string_view name) {
  std::vector<std::string> present(keys.size());
  std::ranges::transform(keys, present.begin(), MarkOf);
  const Format* named = nullptr;
  for (const Format& format : kFormats) {
    if (!name.empty() && format.name != name) continue;
    if (HasMarks(format, present)) return format;
    named = &format;
  }
  if (named == nullptr) {
    Fail("unknown trace format \"%s\"; choose from %s", name,
         absl::StrJoin(TraceFormatNames(), ", "));
  }
  return *named;
}

}  // namespace kvsim
