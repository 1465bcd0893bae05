// Logs of APIs and gateways: their text, their counts, and who sent what.
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "kvsim/trace_shape.h"
#include "trace/helpers.h"
#include "trace/reuse.h"

namespace kvsim::internal {
namespace {

using ::testing::Not;

// So many words of about one token each. Texts of different seeds differ from their first letter.
std::string Words(char seed, int count) {
  std::string text;
  for (int word = 0; word < count; ++word) {
    text +=
        {seed, static_cast<char>('a' + word % 26), static_cast<char>('a' + word / 26 % 26), ' '};
  }
  return text;
}

// $S is a system prompt of 400 words; $A, $B and $C are 100 words each.
std::string WithText(std::string_view log) {
  return absl::StrReplaceAll(std::string(log), {{"$S", Words('s', 400)},
                                                {"$A", Words('a', 100)},
                                                {"$B", Words('b', 100)},
                                                {"$C", Words('c', 100)}});
}

Trace Logged(std::string_view log, const ReadOptions& options = {}) {
  return Parsed(WithText(log), options);
}

// A turn of 515 and 100 tokens, and one that repeats both.
constexpr const char* kTwoTurns[] = {
    R"({"request":{"messages":[{"role":"system","content":"$S"},{"role":"user","content":"$A"}]},"response":{"choices":[{"index":0,"message":{"role":"assistant","content":"$B"}}],"usage":{"prompt_tokens":515,"completion_tokens":100}}}
{"request":{"messages":[{"content":"$S","role":"system"},{"role":"user","content":[{"type":"text","text":"$A"}]},{"role":"assistant","content":"$B"},{"role":"user","content":"$C"}]},"response":{"usage":{"prompt_tokens":725,"completion_tokens":9}}})",
    // The reply is not logged.
    R"({"messages":[{"role":"user","content":"$S$A"}],"usage":{"prompt_tokens":515,"completion_tokens":100}}
{"messages":[{"role":"user","content":"$S$A"},{"role":"assistant","content":"$B"},{"role":"user","content":"$C"}],"usage":{"prompt_tokens":725,"completion_tokens":9}})",
    R"({"prompt":"$S$A","response":"$B","prompt_tokens":515,"completion_tokens":100}
{"prompt":"$S$A$B$C","prompt_tokens":725,"completion_tokens":9})",
    // Bodies as strings, and a stream.
    R"({"request":"{\"messages\":[{\"role\":\"user\",\"content\":\"$S\"}]}","response":"data: {\"choices\":[{\"index\":0,\"delta\":{\"role\":\"assistant\",\"content\":\"x\"}}]}\n\ndata: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"$B\"}}]}\n\ndata: {\"choices\":[],\"usage\":{\"prompt_tokens\":515,\"completion_tokens\":100}}\n\ndata: [DONE]\n\n"}
{"request":"{\"messages\":[{\"role\":\"user\",\"content\":\"$S\"},{\"role\":\"assistant\",\"content\":\"x$B\"},{\"role\":\"user\",\"content\":\"$C\"}]}","response":"{\"usage\":{\"prompt_tokens\":725,\"completion_tokens\":9}}"})",
    // The responses API.
    R"({"request":{"instructions":"$S","input":"$A"},"response":{"id":"r1","text":{"format":{}},"output":[{"type":"function_call","call_id":"c","name":"f","arguments":"$B"}],"usage":{"input_tokens":515,"output_tokens":100}}}
{"request":{"instructions":"$S","previous_response_id":"r1","input":[{"type":"function_call_output","call_id":"c","output":"$C"}]},"response":{"id":"r2","usage":{"input_tokens":725,"input_tokens_details":{"cached_tokens":608},"output_tokens":9}}})",
    // Anthropic's, with thinking that a tool's turn keeps.
    R"({"request":{"system":[{"type":"text","text":"$S","cache_control":{"type":"ephemeral"}}],"messages":[{"role":"user","content":"$A"}]},"response":{"role":"assistant","content":[{"type":"thinking","thinking":"$B"},{"type":"tool_use","id":"c","name":"f","input":{"q": 1}}],"usage":{"input_tokens":15,"cache_creation_input_tokens":500,"output_tokens":100}}}
{"request":{"system":"$S","messages":[{"role":"user","content":"$A"},{"role":"assistant","content":[{"type":"thinking","thinking":"$B"},{"type":"tool_use","id":"c","name":"f","input":{"q":1}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"$C"}]}]},"response":{"usage":{"input_tokens":225,"cache_read_input_tokens":500,"output_tokens":9}}})",
    // Langfuse.
    R"([{"type":"GENERATION","startTime":"2026-01-01T00:00:00Z","input":{"tools":[],"messages":[{"role":"user","content":"$S$A"}]},"output":{"role":"assistant","content":"$B"},"usageDetails":{"input":515,"output":100}},
{"type":"GENERATION","startTime":"2026-01-01T00:00:09Z","input":"[{\"role\":\"user\",\"content\":\"$S$A\"},{\"role\":\"assistant\",\"content\":\"$B\"},{\"role\":\"user\",\"content\":\"$C\"}]","usageDetails":{"input":725,"output":9}}])",
    // OpenTelemetry's messages, and its older attributes.
    R"({"attributes":{"gen_ai.system_instructions":"[{\"type\":\"text\",\"content\":\"$S\"}]","gen_ai.input.messages":"[{\"role\":\"user\",\"parts\":[{\"type\":\"text\",\"content\":\"$A\"}]}]","gen_ai.output.messages":"[{\"role\":\"assistant\",\"parts\":[{\"type\":\"text\",\"content\":\"$B\"}]}]","gen_ai.usage.input_tokens":515,"gen_ai.usage.output_tokens":100}}
{"attributes":{"gen_ai.prompt.3.role":"user","gen_ai.prompt.3.content":"$C","gen_ai.prompt.0.role":"system","gen_ai.prompt.0.content":"$S","gen_ai.prompt.1.role":"user","gen_ai.prompt.1.content":"$A","gen_ai.prompt.2.role":"assistant","gen_ai.prompt.2.content":"$B","gen_ai.usage.prompt_tokens":725,"gen_ai.usage.completion_tokens":9}})",
    // OpenInference.
    R"({"attributes":[{"key":"llm.input_messages.0.message.role","value":{"stringValue":"user"}},{"key":"llm.input_messages.0.message.contents.0.message_content.text","value":{"stringValue":"$S"}},{"key":"llm.output_messages.0.message.role","value":{"stringValue":"assistant"}},{"key":"llm.output_messages.0.message.tool_calls.0.tool_call.function.name","value":{"stringValue":"f"}},{"key":"llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments","value":{"stringValue":"$B"}},{"key":"llm.token_count.prompt","value":{"intValue":"515"}},{"key":"llm.token_count.completion","value":{"intValue":"100"}}]}
{"attributes":{"llm":{"input_messages":[{"message.role":"user","message.content":"$S"},{"message":{"role":"assistant","tool_calls":[{"tool_call":{"function":{"name":"f","arguments":"$B"}}}]}},{"message":{"role":"tool","content":"$C"}}],"token_count":{"prompt":725,"completion":9}}}})",
    // LiteLLM's spend logs.
    R"(call_type,startTime,prompt_tokens,completion_tokens,messages,response,proxy_server_request
acompletion,2026-01-05 10:00:00,515,100,{},"{""choices"":[{""message"":{""content"":""$B""}}]}","{""messages"":[{""role"":""user"",""content"":""$A... (litellm_truncated skipped 1600 chars) ...""}]}"
acompletion,2026-01-05 10:00:09,725,9,{},{},"{""messages"":[{""role"":""user"",""content"":""$A... (litellm_truncated skipped 1600 chars) ...""},{""role"":""assistant"",""content"":""$B""},{""role"":""user"",""content"":""$C""}]}")",
};

TEST(LoggedTextTest, ATurnSharesThePromptAndTheReplyThatItRepeatsInEveryApi) {
  for (const char* log : kTwoTurns) {
    SCOPED_TRACE(log);
    ASSERT_EQ(FaultIn(WithText(log)), "no error");
    const Trace trace = Logged(log);
    ASSERT_EQ(trace.requests.size(), 2U);
    EXPECT_EQ(trace.sharing_source, SharingSource::kText);
    EXPECT_EQ(trace.requests[1].prompt, 725);
    EXPECT_EQ(Shared(trace, 0, 1), 615);
    EXPECT_THAT(trace.log.breaks, IsEmpty());
    EXPECT_EQ(Shared(Logged(log, {.reuse_outputs = false}), 0, 1), 515);
    EXPECT_EQ(Shared(Parsed(Written(trace)), 0, 1), 615);
  }
}

std::string ChatRow(const std::string& messages, int prompt, const std::string& more = "") {
  return absl::StrFormat(R"({"messages":[%s],"prompt_tokens":%d,"completion_tokens":200%s})"
                         "\n",
                         messages, prompt, more);
}
std::string Said(const char* role, const std::string& text) {
  return absl::StrFormat(R"({"role":"%s","content":"%s"})", role, text);
}
std::string Asked(const std::string& system, const std::string& question) {
  return Said("system", system) + "," + Said("user", question);
}

TEST(LoggedTextTest, AForkIsPlacedByTheCountsWhateverTheTokenizersDensity) {
  for (const int per_word : {1, 2}) {
    const Trace trace = Logged(ChatRow(Asked("$S", "$A"), 500 * per_word + 15) +
                               ChatRow(Asked("$S", "$B$C"), 600 * per_word + 15));
    EXPECT_NEAR(Shared(trace, 0, 1), 400 * per_word + 10, 12);
  }
}

TEST(LoggedTextTest, NothingIsSharedAcrossSaltsAdaptersOrModels) {
  for (const std::string key : {"cache_salt", "lora_path", "model"}) {
    const auto row = [&](const char* value) {
      return ChatRow(Asked("$S", "$A"), 515, absl::StrFormat(R"(,"%s":"%s")", key, value));
    };
    const Trace trace = Logged(row("x") + row("y") + row("x"));
    EXPECT_EQ(Shared(trace, 0, 1), 0);
    EXPECT_EQ(Shared(trace, 0, 2), 515);
  }
  const auto ids = ParseTrace("isl,osl,hash_ids,adapter\n32,1,1|2,x\n32,1,1|2,\n32,1,1|2,x\n",
                              {.block_size = 16});
  const auto prefixed = ShapeTrace(ids, {.shared_prefix_tokens = 8});
  EXPECT_EQ(std::pair(Shared(*prefixed, 0, 1), Shared(*prefixed, 0, 2)), std::pair(0, 32));
}

TEST(LoggedTextTest, MasksAndScrapsOfTextAreNoEvidence) {
  for (const char* text : {"redacted-by-litellm", "hello"}) {
    EXPECT_FALSE(
        Logged(ChatRow(Said("user", text), 900) + ChatRow(Said("user", text), 900)).knows_sharing);
  }
}

TEST(LoggedTextTest, ARowWithoutCountsIsEstimatedFromThoseThatHaveThem) {
  const std::string uncounted = R"({"messages":[)" + Asked("$S", "$B") + R"(],"response":"$C"})";
  const Trace trace = Logged(ChatRow(Asked("$S", "$A"), 1015) + uncounted);
  EXPECT_NEAR(trace.requests[1].prompt, 1015, 10);
  EXPECT_NEAR(trace.requests[1].output, 200, 15);
  EXPECT_THAT(FaultIn(WithText(uncounted)), HasSubstr("give --tokenizer"));
}

TEST(LoggedTextTest, ATokenizerSeesWholeMessagesAndGivesTheLengths) {
  std::vector<Chat> chats;
  const Tokenizer tokenizer = [&chats](const Chat& chat) {
    chats.push_back(chat);
    return chats.size() == 1 ? ChatTokens{{1, 2, 3}, {4, 5}}
                             : ChatTokens{{1, 2, 3, 4, 5, 6, 7}, {}};
  };
  const Trace trace = Logged(kTwoTurns[4], {.tokenizer = tokenizer});
  EXPECT_EQ(RowsOf(trace), (Rows{{0, 3, 100}, {0, 7, 9}}));
  EXPECT_EQ(Shared(trace, 0, 1), 5);
  EXPECT_THAT(trace.warnings, Contains(HasSubstr("differ from the log's own")));
  const std::vector<ChatMessage>& messages = chats.at(1).messages;
  ASSERT_EQ(messages.size(), 4U);
  EXPECT_EQ(messages[0].content, Words('s', 400));
  EXPECT_EQ(messages[2].tool_calls.at(0).arguments, Words('b', 100));
  EXPECT_EQ(std::pair(messages[3].role, messages[3].tool_call_id),
            (std::pair<std::string, std::string>("tool", "c")));
}

void ExpectOneBreak(const Trace& trace, const char* where, int lost) {
  ASSERT_EQ(trace.log.breaks.size(), 1U);
  EXPECT_THAT(trace.log.break_places.at(0).where, HasSubstr(where));
  EXPECT_THAT(trace.log.break_places.at(0).example, IsEmpty());
  EXPECT_NEAR(trace.log.breaks[0].lost_tokens, lost, 15);
}

TEST(PrefixBreakTest, ATimestampLosesAllThatIsAlikeAfterIt) {
  const std::string log =
      ChatRow(Asked("$A 14:05 $S", "$B"), 620) + ChatRow(Asked("$A 14:06 $S", "$C"), 620);
  ExpectOneBreak(Logged(log), "system prompt, from byte 405: a number changes", 405);
  EXPECT_THAT(Logged(log, {.show_text = true}).log.break_places.at(0).example, HasSubstr("14:06"));
}

TEST(PrefixBreakTest, ReorderedToolsLoseThemselvesAndWhatFollows) {
  const auto row = [](const char* first, const char* second) {
    return ChatRow(Asked("$S", "$C"), 725,
                   absl::StrFormat(R"(,"tools":[{"name":"%s"},{"name":"%s"}])", first, second));
  };
  ExpectOneBreak(Logged(row("$A", "$B") + row("$B", "$A")), "another order", 315);
}

TEST(PrefixBreakTest, DroppedReasoningLosesTheReply) {
  const Trace trace = Logged(
      ChatRow(Asked("$S", "$A"), 515, R"(,"response":"<think>$C</think>$B.")") +
      ChatRow(Asked("$S", "$A") + "," + Said("assistant", "$B.") + "," + Said("user", "$A$C"),
              825));
  EXPECT_EQ(Shared(trace, 0, 1), 515);
  ExpectOneBreak(trace, "reasoning is dropped", 100);
}

TEST(LoggedHitsTest, SessionsShareNoMoreThanTheLogShowsAndGainNothingFromAnEarlyStop) {
  const Trace trace = Parsed(
      "time_s,isl,osl,session,cached_tokens\n0,1000,50,a,0\n1,1000,50,b,256\n2,1200,50,a,256\n3,"
      "1200,50,b,256\n");
  EXPECT_EQ(trace.sharing_source, SharingSource::kCachedTokens);
  EXPECT_EQ(std::pair(Shared(trace, 0, 2), Shared(trace, 2, 3)), std::pair(256, 256));
  EXPECT_EQ(MostHitTokens(trace), 3 * 256);
  EXPECT_EQ(LoggedHitRate(trace), 768.0 / 4400);
}

TEST(LoggedHitsTest, ALongHitIsOfTheTurnBeforeWithOrWithoutSessions) {
  for (const std::string column : {"session", "note"}) {
    const Trace trace = Parsed(
        "time_s,isl,osl," + column +
        ",cached_tokens\n0,1000,50,a,0\n1,2000,50,b,256\n2,1200,50,a,1040\n3,2200,50,b,2048\n");
    EXPECT_EQ(std::tuple(Shared(trace, 0, 2), Shared(trace, 1, 3), Shared(trace, 2, 3)),
              std::tuple(1040, 2048, 256));
  }
}

TEST(LoggedHitsTest, IdsComeBeforeCachedTokens) {
  EXPECT_EQ(
      Shared(Parsed("isl,osl,hash_ids,cached_tokens\n32,1,1|2,0\n32,1,1|2,0\n", {.block_size = 16}),
             0, 1),
      32);
}

TEST(ReuseTest, ATailCountsWhereItsIdAlsoNamesAFullBlock) {
  const Trace trace = Parsed("input_length,output_length,hash_ids\n1024,1,6|7\n694,1,6|7\n");
  EXPECT_EQ(RepeatedBlockTokens(trace), 694);
  EXPECT_EQ(MostHitTokens(trace), 694);
}

TEST(ReuseTest, TheCeilingCountsReusedOutputs) {
  EXPECT_EQ(MostHitTokens(Parsed("isl,osl,session,hash_ids\n40,20,a,1|2|3\n64,1,a,1|2|4|5\n")), 60);
}

TEST(LogFactsTest, ARequestThatFailedAfterWorkIsKeptAndOneThatWasRefusedIsNot) {
  const Trace trace =
      Parsed("isl,osl,status,e2e_ms\n30000,20000,abort,5\n9,9,429,5\n9,0,500,5\n1000,100,200,5\n");
  EXPECT_EQ(RowsOf(trace), (Rows{{0, 30000, 20000}, {0, 1000, 100}}));
  EXPECT_EQ(trace.skipped, 2);
  EXPECT_EQ(std::pair(trace.log.latency[0], trace.log.latency[1]),
            std::pair(std::optional<Nanos>(), std::optional(5 * kMillisecond)));
}

TEST(LogFactsTest, EachBenchmarkGivesItsSessionsAndMeasuredTimes) {
  for (
      const char* text :
      {R"({"input_lens":[9],"output_lens":[3],"ttfts":[0.25],"itls":[[0.5,0.25]]})",
       R"({"metadata":{"request_start_ns":1},"metrics":{"input_sequence_length":{"value":9},"output_sequence_length":{"value":3},"time_to_first_token":{"value":250},"request_latency":{"value":1000}}})",
       R"({"benchmarks":[{"requests":{"successful":[{"prompt_tokens":9,"output_tokens":3,"time_to_first_token_ms":250,"request_latency":1}]}}]})",
       R"({"event":"request.finished","rid":"a","obj":{},"out":{"meta_info":{"prompt_tokens":9,"completion_tokens":3,"first_token_latency":0.25,"e2e_latency":1}}})",
       ("spend,startTime,completionStartTime,endTime,prompt_tokens,completion_tokens\n"
        "0,2026-01-05 10:00:00,2026-01-05 10:00:00.25,2026-01-05 10:00:01,9,3")}) {
    const TraceLog log = Parsed(text).log;
    EXPECT_EQ(log.ttft[0], 250 * kMillisecond) << text;
    EXPECT_EQ(log.latency[0], kSecond) << text;
  }
  const auto aiperf = [](int run) {
    return absl::StrFormat(
        R"({"metadata":{"request_start_ns":1,"conversation_id":"c","x_correlation_id":"%d"},"metrics":{"input_sequence_length":{"value":9},"output_sequence_length":{"value":3}}})"
        "\n",
        run);
  };
  EXPECT_EQ(Parsed(aiperf(1) + aiperf(2)).requests[1].session, 1);
  EXPECT_EQ(
      Parsed(
          R"({"benchmarks":[{"requests":{"successful":[{"prompt_tokens":9,"output_tokens":3,"info":{"conversation_id":"c"}}]}}]})")
          .requests[0]
          .session,
      0);
}

TEST(LogFactsTest, ARangeMayBeDatesOrTimesOfDayInTheLogsZone) {
  const auto trace = ParseTrace(
      "time,id,tenant,isl,osl\n2026-03-14T23:50:03+02:00,a,x,1,1\n2026-03-15T00:05:00+02:00,b,y,2,"
      "1\n2026-03-15T00:20:00+02:00,c,x,3,1\n");
  const auto ids = [&](const char* start, const char* end) {
    return ShapeTrace(trace, {.start_date = start, .end_date = end})->log.ids.text;
  };
  EXPECT_EQ(ids("00:05", ""), "bc");
  EXPECT_EQ(ids("23:50", "00:20"), "ab");
  EXPECT_EQ(ids("23:00", "23:59"), "a");
  EXPECT_EQ(ids("2026-03-15", "2026-03-14T22:10:00Z"), "b");
  const TraceLog log = ShapeTrace(trace, {.start_date = "00:05"})->log;
  EXPECT_EQ(log.tenant_names.at(log.tenants[0].value_or(9)), "y");
  EXPECT_EQ(log.date, 1'773'525'900 * kSecond);
}

TEST(LogFactsTest, ColumnsReachIntoAListUnderAKey) {
  const char* text = R"({"calls":[{"a":40,"b":{"c":5}},{"a":50,"b":{"c":7}}]})";
  for (const char* columns : {"prompt=calls.a,output=calls[].b.c", "prompt=a,output=b.c"}) {
    EXPECT_EQ(RowsOf(Parsed(text, {.columns = columns})), (Rows{{0, 40, 5}, {0, 50, 7}}));
  }
}

TEST(PrivacyTest, NoMessageQuotesTextAndNoConvertedTraceHasNames) {
  const std::string secret = "my card number is secret";
  for (const std::string& text :
       {secret + ",b\n1,2", "{\"isl\":1,\"osl\":1}\n" + secret, "isl,osl\n" + secret + ",1"}) {
    EXPECT_THAT(FaultIn(text), AllOf(HasSubstr("f:"), Not(HasSubstr("secret"))));
  }
  EXPECT_EQ(
      Written(Parsed("time,id,tenant,cache_salt,cached_tokens,isl,osl\n2026-03-14 "
                     "10:00,secret,secret,secret,0,9,1")),
      R"({"timestamp":0,"input_length":9,"output_length":1,"trace_block_size":1,"spans":[0,9],"tenant":0,"cache_salt":0,"cached_tokens":0,"kvsim_sharing":"cached_tokens","kvsim":1})"
      "\n");
}

}  // namespace
}  // namespace kvsim::internal
