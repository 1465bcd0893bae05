#include "trace/helpers.h"

namespace kvsim::internal {
namespace {

// Each holds a request of (40, 5), and 1.5 s later one of (50, 7).
struct Sample {
  const char* format;
  const char* text;
  int skipped = 0;
  int shared = 0;
};

constexpr Sample kSamples[] = {
    {"mooncake", R"({"timestamp": 1000, "input_length": 40, "output_length": 5, "hash_ids": [7]}
{"timestamp": 2500, "input_length": 50, "output_length": 7, "hash_ids": [7]})",
     0, 40},
    {"mooncake", R"({"created_time": 0.5, "input_tokens": 40, "output_tokens": 5, "hash_ids": [1]}
{"created_time": 1500.5, "input_tokens": 50, "output_tokens": 7})"},
    {"mooncake",
     R"({"timestamp":1780000000.25,"block_size":32,"hash_ids":[18446744073709551615,2],"input_length":40,"output_length":5}
{"timestamp":1780000001.75,"block_size":32,"hash_ids":[18446744073709551615,3],"input_length":50,"output_length":7})",
     0, 32},
    {"qwen-bailian",
     R"({"chat_id":4,"parent_chat_id":-1,"timestamp":0.5,"input_length":40,"output_length":5,"hash_ids":[1,2,3]}
{"chat_id":9,"parent_chat_id":4,"timestamp":2,"input_length":50,"output_length":7,"hash_ids":[1,2,4,5]})",
     0, 45},
    {"ragpulse",
     R"({"timestamp":"3","input_length":40,"output_length":5,"hash_ids":{"sys_prompt":[1]},"session_id":"a"}

{"timestamp":"4.5","input_length":50,"output_length":7,"hash_ids":{"sys_prompt":[1]},"session_id":"a"})"},
    {"azure",
     "TIMESTAMP,ContextTokens,GeneratedTokens\r\n2023-11-16 23:59:59.6805900,40,5\r\n"
     "2023-11-17 00:00:01.1805900,50,7"},
    {"azure",
     "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-05-10 00:00:00+00:00,40,5\n"
     "2024-05-10 00:00:01.500000+00:00,50,7\n"},
    {"azure",
     "TIMESTAMP,NumImages,ContextTokens,GeneratedTokens\n2024-10-15T12:00:00.269Z,2,40,5\n"
     "2024-10-15T12:00:01.769Z,0,50,7\n"},
    {"burstgpt",
     "Timestamp,Session ID,Elapsed time,Model,Request tokens,Response tokens,Total tokens,Log "
     "Type\n"
     "5.0,a,1,GPT-4,40,5,45,Conversation log\n6,,0,GPT-4,0,0,0,API log\n"
     "6.5,a,1,GPT-4,50,7,57,Conversation log\n",
     1, 45},
    {"vidur",
     "arrived_at,num_prefill_tokens,num_decode_tokens,block_hash_ids\n"
     "0.0,40,5,1|2|3\n1.5,50,7,1|2|4|5\n",
     0, 32},
    {"weka", R"({"id":"x","block_size":16,"hash_id_scope":"local","requests":[
  {"t":10,"type":"n","in":40,"out":5,"hash_ids":[1,2]},
  {"t":10.5,"type":"s","in":45,"out":0,"hash_ids":[1,2]},
  {"t":11,"type":"subagent","requests":[{"t":0.5,"in":50,"out":7,"hash_ids":[1,8,9]}]}]})",
     1, 16},
    {"weka",
     R"({"block_size":16,"requests":[{"t":10,"in":40,"out":5},{"t":11,"requests":[{"t":11.5,"in":50,"out":7}]}]})"},
    {"dynamo",
     R"({"timestamp":1,"event":{"schema":"dynamo.request.trace.v1","event_type":"tool_start"}}
{"timestamp":9,"event":{"schema":"s","event_type":"request_end","request":{"request_received_ms":1779163048000,"output_tokens":5,"replay":{"trace_block_size":32,"input_length":40,"input_sequence_hashes":[18446744073709551614,2]}}}}
{"schema":"s","event_type":"request_end","request":{"request_received_ms":1779163048100}}
{"schema":"s","event_type":"request_end","request":{"request_received_ms":1779163049500,"output_tokens":7,"replay":{"trace_block_size":32,"input_length":50,"input_sequence_hashes":[18446744073709551615,2]}}})",
     1},
    {"aiperf",
     R"({"metadata":{"request_start_ns":1759522419000000000},"metrics":{},"error":{"code":499}}
{"metadata":{"request_start_ns":1759522419000000001},"metrics":{"input_sequence_length":{"value":40},"output_token_count":{"value":2},"output_sequence_length":{"value":5}},"error":null}
{"metadata":{"request_start_ns":1759522420500000001},"metrics":{"input_sequence_length":{"value":50},"output_sequence_length":{"value":7}},"error":null})",
     1},
    {"llmservingsim",
     R"({"input_toks":40,"output_toks":5,"arrival_time_ns":7,"input_tok_ids":[1,2,3]}
{"input_toks":50,"output_toks":7,"arrival_time_ns":1500000007,"input_tok_ids":[1,2,4]})",
     0, 2},
    {"llmservingsim", R"({"input_toks":40,"output_toks":5,"arrival_time":1787267980.0,"queued_ts":3}
{"input_toks":50,"output_toks":7,"arrival_time":1787267981.5,"queued_ts":9})"},
    {"vllm-bench",
     R"({"date":"20260105-100000","input_lens":[40,9,50],"output_lens":[5,0,7],"itls":[[0.1],[],[]],"start_times":[900.0,900.1,901.5],"errors":["","Timeout",""]})",
     1},
    {"guidellm", R"({
  "benchmarks": [
    {"requests": {"successful": [{"request_start_time": 1780000000, "prompt_tokens": 40, "output_tokens": 5}],
                  "errored": [{}], "incomplete": [{"prompt_tokens": 8, "output_tokens": 0}]}},
    {"requests": {"successful": [{"request_start_time": 1780000001.5, "prompt_tokens": 50, "output_tokens": 7}]}}
  ]
})",
     2},
    {"sglang", R"({"timestamp":"2026-01-05T10:00:00","event":"request.received","rid":"a","obj":{}}
{"timestamp":"2026-01-05T10:00:09","event":"request.finished","rid":"a","obj":{"input_ids":[1,2,"...",3]},"out":{"meta_info":{"prompt_tokens":40,"completion_tokens":5,"request_received_ts":1780000000.0}}}
{"timestamp":"2026-01-05T10:00:09","event":"request.finished","rid":"b","obj":{"input_ids":[1,2,"...",3]},"out":{"meta_info":{"prompt_tokens":50,"completion_tokens":7,"request_received_ts":1780000001.5}}})",
     0, 2},
    {"sglang", R"([2026-01-05 09:59:00] Load weight end.
[2026-01-05 10:00:00] Receive: obj=GenerateReqInput(rid='a', text='Finish: obj=')
[2026-01-05 10:00:02] Finish: obj=GenerateReqInput(rid='a', input_ids=[1, 2, 3] ... [4], sampling_params={'n': 1}), out={'text': "'prompt_tokens': 9,", 'meta_info': {'finish_reason': {'type': 'stop'}, 'prompt_tokens': 40, 'completion_tokens': 5, 'e2e_latency': 2.0}}
[2026-01-05 10:00:02] Finish: obj=GenerateReqInput(rid='c'), out={'meta_info': {'finish_reason': {'type': 'abort'}, 'prompt_tokens': 8, 'completion_tokens': 0, 'e2e_latency': 0.1}}
[2026-01-05 10:00:03 TP0] Decode batch, #running-req: 4
[2026-01-05 10:00:04] Finish: obj=GenerateReqInput(rid='b', input_ids=[1, 2, 3] ... [4]), out={'meta_info': {'prompt_tokens': 50, 'completion_tokens': 7, 'e2e_latency': 2.5}})",
     1, 3},
    {"litellm",
     R"([{"call_type":"acompletion","startTime":"2026-01-05T10:00:00.000Z","endTime":"2026-01-05T10:00:09.000Z","prompt_tokens":40,"completion_tokens":5,"status":"success","cache_hit":"None"},
 {"call_type":"acompletion","startTime":"2026-01-05T10:00:01.000Z","prompt_tokens":9,"completion_tokens":0,"status":"failure"},
 {"call_type":"acompletion","startTime":"2026-01-05T10:00:01.000Z","prompt_tokens":9,"completion_tokens":1,"cache_hit":"True"},
 {"call_type":"acompletion","startTime":"2026-01-05T10:00:01.500Z","prompt_tokens":50,"completion_tokens":7,"cache_hit":"False"}])",
     2},
    {"litellm",
     "call_type,startTime,metadata,prompt_tokens,completion_tokens\n"
     "acompletion,2026-01-05 10:00:00,\"{\"\"a\"\": 1,\n\n \"\"b\"\": 2}\",40,5\n"
     "acompletion,2026-01-05 10:00:01.5,{},50,7\n"},
    {"blis",
     "arrival_time_us,prefix_group,prefix_length,input_tokens,output_tokens,status\n"
     "0,a,30,10,5,ok\n1500000,a,30,20,7,ok\n",
     0, 30},
    {"inference-perf",
     R"([{"start_time":5001.0,"end_time":5003.0,"request":"{}","response":"","info":{"request_metrics":{"text":{"input_tokens":40}},"response_metrics":{"output_tokens":5}},"error":null},
 {"start_time":5002.0,"end_time":5003.0,"info":{"input_tokens":9},"error":{"error_type":"timeout"}},
 {"start_time":5002.5,"end_time":5007.0,"info":{"input_tokens":50,"output_tokens":7},"error":null}])",
     1},
    {"langfuse", R"({"trace":{"id":"t","sessionId":"s"},"observations":[
 {"id":"a","type":"SPAN","startTime":"2026-01-01T00:00:00.000Z","inputUsage":90,"outputUsage":12,"usageDetails":{}},
 {"id":"b","type":"GENERATION","startTime":"2026-01-01T00:00:01.000Z","inputUsage":40,"outputUsage":5},
 {"id":"c","type":"GENERATION","startTime":"2026-01-01T00:00:02.500Z","usageDetails":{"input":50,"output":7}}]})",
     0, 45},
    {"langfuse",
     "id,type,start_time,usage_details\n"
     R"(a,GENERATION,2026-01-01 00:00:01.000000,"{""input"":40,""output"":5}")"
     "\n"
     R"(b,GENERATION,2026-01-01 00:00:02.500000,"{""input"":18,""input_cached_tokens"":32,""output"":3,""output_reasoning_tokens"":4,""total"":57}")",
     0, 32},
    {"otel",
     R"({"trace_id":"t","spans":[
 {"start_time":"2026-01-01T00:00:01+00:00","attributes":{"gen_ai.usage.prompt_tokens":40,"gen_ai.usage.completion_tokens":5}},
 {"start_time":"2026-01-01T00:00:02.5+00:00","attributes":{"llm":{"token_count":{"prompt":50,"completion":7}}}}]})"},
    {"otel", R"({
"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"s"}}]},"scopeSpans":[{"spans":[
 {"spanId":"0a","name":"GET /","startTimeUnixNano":"1779999999000000000","status":{"code":2}},
 {"spanId":"1a","startTimeUnixNano":"1779999999500000000","attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"invoke_agent"}},{"key":"gen_ai.usage.input_tokens","value":{"intValue":"90"}},{"key":"gen_ai.usage.output_tokens","value":{"intValue":"12"}}]},
 {"spanId":"2a","parentSpanId":"1a","startTimeUnixNano":"1780000000000000000","attributes":[{"key":"gen_ai.usage.input_tokens","value":{"intValue":"40"}},{"key":"x","value":{}},{"key":"gen_ai.usage.output_tokens","value":{"intValue":5}}]},
 {"spanId":"3a","parentSpanId":"1a","startTimeUnixNano":"1780000001400000000","attributes":[{"key":"gen_ai.usage.input_tokens","value":{"intValue":"50"}},{"key":"gen_ai.usage.output_tokens","value":{"intValue":"7"}}]},
 {"spanId":"4a","parentSpanId":"3a","startTimeUnixNano":"1780000001500000000","attributes":[{"key":"gen_ai.usage.prompt_tokens","value":{"intValue":"50"}},{"key":"gen_ai.usage.completion_tokens","value":{"intValue":"7"}}]}]}]}]})"},
    {"generic",
     R"({"result":{"calls":[{"time_s":0,"isl":40,"osl":5},{"time_s":1.5,"isl":50,"osl":7}]}})"},
    {"generic",
     R"({"data":[{"created":1780000000000,"usage":{"prompt_tokens":40,"completion_tokens":5}},{"created":1780000001500,"usage":{"prompt_tokens":50,"completion_tokens":7}}]})"},
    {"generic",
     R"({"time_s":0,"usage":{"input_tokens":3,"cache_creation_input_tokens":37,"output_tokens":5}}
{"time_s":1.5,"usage":{"input_tokens":3,"cache_read_input_tokens":40,"cache_creation_input_tokens":7,"output_tokens":7}})",
     0, 40},
    {"generic",
     "time_s,prompt_tokens,cache_read_input_tokens,completion_tokens\n0,40,0,5\n1.5,50,40,7", 0,
     40},
    {"generic", R"({"time_s":0,"isl":40,"osl":5,"logprobs":[-Infinity],"score":NaN}
{"time_s":1.5,"is\u006c":50,"osl":7})"},
    {"generic", "Arrival (us),ISL,OSL,status_code\n0,40,5,200\n7,1,1,429\n1500000,50,7,200\n", 1},
};

TEST(FormatsTest, EachIsRecognisedAndReadInItsOwnUnits) {
  for (const Sample& sample : kSamples) {
    SCOPED_TRACE(sample.text);
    ASSERT_EQ(FaultIn(sample.text), "no error");
    const Trace trace = Parsed(sample.text);
    EXPECT_EQ(trace.format, sample.format);
    ASSERT_EQ(RowsOf(trace), (Rows{{0, 40, 5}, {1500, 50, 7}}));
    EXPECT_EQ(trace.skipped, sample.skipped);
    EXPECT_EQ(Shared(trace, 0, 1), sample.shared);
  }
}

TEST(FormatsTest, EachHasASample) {
  for (const std::string_view name : TraceFormatNames()) {
    EXPECT_NE(std::ranges::find(kSamples, name, &Sample::format), std::end(kSamples)) << name;
  }
}

TEST(FormatsTest, TheSameKeysMeanAnotherUnitUnderAnotherName) {
  const char* text = "timestamp,input_length,output_length\n0,40,5\n2,50,7\n";
  EXPECT_EQ(RowsOf(Parsed(text)).back(), std::tuple(2, 50, 7));
  EXPECT_EQ(RowsOf(Parsed(text, {.format = "qwen-bailian"})).back(), std::tuple(2000, 50, 7));
  EXPECT_EQ(RowsOf(Parsed(text, {.time_unit = kSecond})).back(), std::tuple(2000, 50, 7));
  EXPECT_THAT(Parsed(text).assumptions, Contains("timestamp is read as milliseconds"));
}

TEST(FormatsTest, AUnixTimeIsReadInItsOwnUnitUnlessTheColumnNamesOne) {
  const auto gap = [](const std::string& time) {
    return RowsOf(Parsed(time + ",input_length,output_length\n1780000000,4,1\n1780000002,4,1\n"))
        .back();
  };
  EXPECT_EQ(gap("timestamp"), std::tuple(2000, 4, 1));
  EXPECT_EQ(gap("timestamp_ms"), std::tuple(2, 4, 1));
}

TEST(FormatsTest, AReportThatKeptOnlySomeRequestsIsPointedOut) {
  const auto warnings = [](const std::string& served) {
    return Parsed(
               R"({"benchmarks":[{"requests":{"successful":[{"prompt_tokens":4,"output_tokens":1}]},)"
               R"("metrics":{"request_totals":{"successful":)" +
               served + "}}}]}")
        .warnings;
  };
  EXPECT_THAT(warnings("1"), IsEmpty());
  EXPECT_THAT(warnings("9"), Contains(HasSubstr("only a sample")));
}

TEST(FormatsTest, IdsMayBeWiderThan64Bits) {
  const Trace trace = Parsed(
      R"({"isl":8,"osl":1,"hash_ids":[340282366920938463463374607431768211455,340282366920938463463374607431768211451]}
{"isl":8,"osl":1,"hash_ids":[340282366920938463463374607431768211455,340282366920938463463374607431768211452]})",
      {.block_size = 4});
  EXPECT_EQ(Shared(trace, 0, 1), 4);
}

TEST(FormatsTest, ColumnsCanBeNamed) {
  const Trace trace = Parsed("at,in,out,input_tokens\n1,40,5,9\n2.5,50,7,9\n",
                             {.time_unit = kSecond, .columns = "prompt=in, output=OUT,time=at"});
  EXPECT_EQ(RowsOf(trace), (Rows{{0, 40, 5}, {1500, 50, 7}}));
}

TEST(FormatsTest, ATraceMayHaveNoTimes) {
  const Trace trace = Parsed("prompt_tokens,completion_tokens\n40,5\n");
  EXPECT_FALSE(trace.has_times);
  EXPECT_FALSE(trace.knows_sharing);
}

TEST(FormatsTest, SeveralModelsAreReportedAndOneCanBeChosen) {
  const char* text = "time_s,model,isl,osl\n1,a,10,1\n2,b,20,2\n4,b,30,3\n";
  EXPECT_THAT(Parsed(text).warnings, Contains(HasSubstr("mixes 2 models (a, b)")));
  const Trace one = Parsed(text, {.model = "b"});
  EXPECT_EQ(RowsOf(one), (Rows{{0, 20, 2}, {2000, 30, 3}}));
  EXPECT_THAT(one.warnings, IsEmpty());
  EXPECT_THAT(FaultIn(text, {.model = "c"}), HasSubstr("the trace names a, b"));
}

TEST(FormatsTest, AMisspeltLangfuseTypeIsCountedInAWarning) {
  const Trace trace = Parsed(
      "id,type,start_time,input_usage,output_usage\n"
      "a,GENERATION,2026-01-01 00:00:01,40,5\n"
      "b,SPAN,2026-01-01 00:00:02,40,5\n"
      "c,Event,2026-01-01 00:00:03,,\n"
      "d,TOOL,2026-01-01 00:00:04,,\n"
      "e,GENERATON,2026-01-01 00:00:05,50,7\n"
      "f,,2026-01-01 00:00:06,60,9\n",
      {.format = "langfuse"});
  EXPECT_EQ(RowsOf(trace), (Rows{{0, 40, 5}}));
  EXPECT_EQ(trace.skipped, 2);
  EXPECT_THAT(trace.warnings,
              Contains(HasSubstr("skipped 2 rows of a type that langfuse does not")));
  EXPECT_THAT(trace.warnings, Contains(HasSubstr(":6: \"GENERATON\"")));
}

TEST(FormatsTest, ConversationsWithLocalIdsShareNothing) {
  const auto twice = [](const std::string& scope) {
    const std::string one = R"({"block_size":16,"hash_id_scope":")" + scope +
                            R"(","requests":[{"t":0,"in":40,"out":5,"hash_ids":[1,2]}]})"
                            "\n";
    return Parsed(one + one);
  };
  EXPECT_EQ(Shared(twice("local"), 0, 1), 0);
  EXPECT_EQ(Shared(twice("global"), 0, 1), 32);
}

TEST(FormatsTest, ArrivalsAreRoundedHalfToEvenAfterTheFirstIsTakenOff) {
  const Trace trace = Parsed("time_ns,isl,osl\n3.75,1,1\n0.25,1,1\n2.75,1,1\n0.625,1,1\n");
  EXPECT_EQ(RowsOf(trace), (Rows{{4e-6, 1, 1}, {0, 1, 1}, {2e-6, 1, 1}, {0, 1, 1}}));
}

}  // namespace
}  // namespace kvsim::internal
