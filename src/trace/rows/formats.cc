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
    "isl|gen_ai.usage.prompt_tokens|gen_ai.usage.input_tokens|llm.token_count.prompt,"
    "output=output_length|output_tokens|completion_tokens|completion_length|output_len|output_toks|"
    "num_output_tokens|num_generated_tokens|num_decode_tokens|decode_tokens|generated_tokens|"
    "response_tokens|response_length|output_sequence_length|output_token_count|tokens_out|"
    "out_tokens|osl|gen_ai.usage.completion_tokens|gen_ai.usage.output_tokens|"
    "llm.token_count.completion,"
    "cached_tokens=cached_tokens|prompt_tokens_details.cached_tokens|num_cached_tokens|"
    "input_tokens_details.cached_tokens|cached_input_tokens|cached_prompt_tokens|"
    "prompt_cache_hit_tokens|gen_ai.usage.cache_read.input_tokens|gen_ai.usage.cached_tokens|"
    "gen_ai.usage.input_tokens.cached|llm.token_count.prompt_details.cache_read,"
    "cache_read=cache_read_input_tokens,"
    "cache_write=cache_creation_input_tokens|gen_ai.usage.cache_creation.input_tokens,"
    "reasoning_tokens=reasoning_tokens|completion_tokens_details.reasoning_tokens|"
    "output_tokens_details.reasoning_tokens|gen_ai.usage.reasoning.output_tokens|"
    "llm.token_count.completion_details.reasoning,"
    "time=arrival_time|arrived_at|arrival|request_start_time|start_time|started_at|request_time|"
    "received_at|request_created_at|timestamp|created_time|created_at|created|datetime|date|time|"
    "ts|t,"
    "end_time=end_time|ended_at|finished_at|completed_at,"
    "first_token_time=completion_start_time|first_token_time|first_token_at,"
    "latency=e2e|e2e_latency|request_latency|latency|request_duration|duration|total_time|"
    "response_time,"
    "ttft=ttft|time_to_first_token,"
    "hash_ids=hash_ids|block_hash_ids|block_hashes,"
    "block_size=trace_block_size,"
    "prompt_ids=input_tok_ids|prompt_token_ids|input_token_ids|input_ids,"
    "output_ids=output_tok_ids|output_token_ids|output_ids,"
    "session=session_id|conversation_id|session|thread_id|metadata.session_id|"
    "metadata.conversation_id|gen_ai.conversation.id,"
    "id=request_id|x_request_id|req_id|rid|custom_id|gen_ai.request.id|id,"
    "tenant=tenant|tenant_id|metadata.tenant|metadata.tenant_id|team|team_id|customer|customer_id|"
    "organization|organization_id|org_id|user|user_id|end_user|metadata.user_id|safety_identifier,"
    "cache_salt=cache_salt,"
    "adapter=adapter|adapter_id|adapter_name|lora|lora_adapter|lora_name|lora_path|lora_id,"
    "response_id=response.id|gen_ai.response.id,"
    "previous_response_id=previous_response_id,"
    "messages=messages|input,"
    "text=prompt|prompt_text|text_input,"
    "system=system|instructions|system_prompt,"
    "tools=tools|functions,"
    "reply=choices|output|content|completion|response|response_text|output_text,"
    "priority=priority,"
    "max_tokens=max_tokens|max_completion_tokens|max_new_tokens|max_output_tokens,"
    "n=n|gen_ai.request.n,"
    "model=model|model_name,"
    "status=status|status_code|success,"
    "error=error";

constexpr std::string_view internal::kCommonWrappers =
    "request req request_body request_args proxy_server_request body payload extra_body input "
    "response resp res response_body output message usage attributes span_attributes "
    "model_parameters";

namespace {

constexpr std::string_view kMooncakeColumns =
    "time=timestamp|created_time,block_size=trace_block_size|block_size,id=request_id,"
    "wait_for=wait_for,delay=delay|delay_ms,tool_wait=tool_wait_ms,spans=spans,version=kvsim,"
    "clock=kvsim_clock,sharing=kvsim_sharing";

// Its details part the input and the output into kinds, which add up to the total.
constexpr Format Langfuse(std::string_view marks) {
  return {.name = "langfuse",
          .marks = marks,
          .columns =
              "event=type,status=level,model=provided_model_name,reply=output,latency=,"
              "prompt=usage_details.input|input_usage|usage.input|usage_details.prompt_tokens|"
              "usage_details.input_tokens,"
              "output=usage_details.output|output_usage|usage.output|"
              "usage_details.completion_tokens|usage_details.output_tokens,"
              "cache_read=usage_details.input_cached_tokens|usage_details.input_cache_read|"
              "usage_details.cache_read_input_tokens,"
              "cache_write=usage_details.input_cache_creation|"
              "usage_details.cache_creation_input_tokens,"
              "reasoning_tokens=usage_details.output_reasoning_tokens|"
              "usage_details.output_reasoning,total_tokens=usage_details.total,"
              "session=trace.session_id,tenant=trace.user_id,"
              "span_id=id,parent_span_id=parent_observation_id",
          .event = "generation",
          .other_events = "span event",
          .failures_lack_lengths = true};
}

// Earlier rows win, so a format comes before any whose keys it borrows.
constexpr std::array kFormats = {
    // As `kvsim trace convert` writes it: every link between rows is spelled out.
    Format{.name = "mooncake",
           .marks = "kvsim input_length",
           .columns = kMooncakeColumns,
           .time_unit = kMillisecond,
           .has_unix_times = false,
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
           .wrappers = "event",
           .event = "request_end",
           .failures_lack_lengths = true},
    Format{.name = "aiperf",
           .marks = "metrics metadata.request_start_ns|metadata.timestamp_ns",
           .columns = "time=metadata.request_start_ns|metadata.timestamp_ns,"
                      "prompt=metrics.input_sequence_length.value,"
                      "output=metrics.output_sequence_length.value,"
                      "session=metadata.x_correlation_id|metadata.conversation_id,"
                      "id=metadata.x_request_id,latency=metrics.request_latency.value,"
                      "ttft=metrics.time_to_first_token.value|metrics.ttft.value,"
                      "cached_tokens=metrics.usage_prompt_cache_read_tokens.value",
           .time_unit = kMillisecond,
           .failures_lack_lengths = true},
    Format{.name = "llmservingsim",
           .marks = "input_toks|sub_requests",
           .columns = "time=arrival_time",
           .time_unit = kSecond},
    Format{.name = "vllm-bench",
           .marks = "input_lens output_lens",
           .columns = "time=start_times,prompt=input_lens,output=output_lens,error=errors,"
                      "ttft=ttfts,latency=latencies,token_gaps=itls,max_tokens=",
           .time_unit = kSecond,
           .nesting = Nesting::kArrays},
    Format{.name = "vllm-bench",
           .marks = "total_input_tokens total_output_tokens completed",
           .refusal = "this benchmark's result has only totals; run it again with --save-detailed "
                      "(vllm bench serve) or --output-details (SGLang)"},
    Format{.name = "guidellm",
           .marks = "benchmarks",
           .columns = "time=request_start_time|info.timings.request_start|start_time,"
                      "latency=request_latency,session=info.conversation_id",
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
                      "status=out.meta_info.finish_reason.type,"
                      "ttft=out.meta_info.first_token_latency,text=obj.text,reply=out.text,"
                      "cached_tokens=out.meta_info.cached_tokens,session=obj.session_id,"
                      "cache_salt=obj.cache_salt|obj.extra_key,adapter=obj.lora_path,"
                      "priority=obj.priority",
           .time_unit = kSecond,
           .event = "request.finished",
           .failures_lack_lengths = true},
    // A hit in the gateway's cache of responses never reached an engine.
    Format{.name = "litellm",
           .marks = "start_time prompt_tokens call_type|spend",
           .columns = "response_cache_hit=cache_hit,"
                      "tenant=metadata.user_api_key_team_alias|team_id|"
                      "metadata.user_api_key_team_id|metadata.user_api_key_alias,"
                      "cached_tokens=metadata.usage_object.prompt_tokens_details.cached_tokens|"
                      "metadata.additional_usage_values.prompt_tokens_details.cached_tokens",
           .failures_lack_lengths = true,
           .elision = "... (litellm_truncated skipped "},
    Format{.name = "blis",
           .marks = "arrival_time_us input_tokens prefix_length",
           .columns = "prefix_group=prefix_group,prefix_tokens=prefix_length,"
                      "time=send_time_us?|arrival_time_us,first_token_time=first_chunk_time_us?,"
                      "end_time=last_chunk_time_us?,"
                      "whole_prompt=input_tokens_reset|server_input_tokens?"},
    Format{
        .name = "inference-perf",
        .marks = "start_time end_time info|computed_metrics",
        .columns =
            "time=start_time,end_time=end_time,"
            "prompt=info.response_metrics.server_usage.prompt_tokens|"
            "info.request_metrics.text.input_tokens|info.input_tokens|"
            "computed_metrics.input_tokens,"
            "output=info.response_metrics.server_usage.completion_tokens|"
            "info.response_metrics.output_tokens|info.response_info.output_tokens|"
            "info.output_tokens|computed_metrics.output_tokens,"
            "cached_tokens=info.response_metrics.server_usage.prompt_tokens_details.cached_tokens,"
            "first_token_time=info.response_metrics.output_token_times|"
            "info.output_token_times,ttft=computed_metrics.time_to_first_token,"
            "adapter=info.lora_adapter",
        .time_unit = kSecond,
        .failures_lack_lengths = true},
    Format{.name = "inference-perf",
           .marks = "load_summary successes",
           .refusal =
               "this report of inference-perf has only totals; set "
               "report.request_lifecycle.per_request, and give per_request_lifecycle_metrics.json"},
    Langfuse(
        "type start_time usage_details|input_usage|parent_observation_id|completion_start_time"),
    Langfuse("observations"),
    Format{.name = "otel",
           .marks = "attributes|span_attributes|span_id|context.span_id|resource_spans|"
                    "gen_ai.usage.input_tokens|gen_ai.usage.prompt_tokens|llm.token_count.prompt",
           .columns =
               "time=start_time_unix_nano,end_time=end_time_unix_nano,"
               "span_id=span_id|context.span_id,parent_span_id=parent_span_id|parent_id,"
               "event=openinference.span.kind|gen_ai.operation.name|span_kind,"
               "status=status.code|status.status_code,"
               "ttft=gen_ai.latency.time_to_first_token|gen_ai.response.time_to_first_chunk,"
               "latency=gen_ai.latency.e2e,"
               "model=gen_ai.request.model|gen_ai.response.model|llm.model_name,"
               "max_tokens=gen_ai.request.max_tokens|llm.invocation_parameters.max_tokens,"
               "messages=gen_ai.input.messages|gen_ai.prompt|llm.input_messages|"
               "input.value.messages|input.value.input,text=llm.prompts|input.value.prompt,"
               "system=gen_ai.system_instructions|input.value.system,"
               "tools=gen_ai.tool.definitions|llm.tools|llm.request.functions|"
               "llm.invocation_parameters.tools|input.value.tools,"
               "reply=gen_ai.output.messages|gen_ai.completion|llm.output_messages|output.value",
           .wrappers = "events tags",
           .time_unit = kSecond,
           .failures_lack_lengths = true,
           .has_other_rows = true},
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
    if (format.refusal.empty()) named = &format;
  }
  if (named == nullptr) {
    Fail("unknown trace format \"%s\"; choose from %s", name,
         absl::StrJoin(TraceFormatNames(), ", "));
  }
  return *named;
}

}  // namespace kvsim
