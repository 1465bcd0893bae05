#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/random.h"
#include "kvsim/trace_builder.h"
#include "trace/chains.h"
#include "trace/helpers.h"
#include "trace/reuse.h"

namespace kvsim::internal {
namespace {

TEST(SharingTest, AnIdAfterDifferentIdsSharesNothing) {
  const Trace trace = Parsed("isl,osl,hash_ids\n48,1,1|2|3\n48,1,1|9|3\n32,1,2|3\n");
  EXPECT_EQ(Shared(trace, 0, 1), 16);
  EXPECT_EQ(Shared(trace, 0, 2), 0);
}

TEST(SharingTest, APromptThatEndsInsideAnIdSharesUpToItsEnd) {
  EXPECT_EQ(Shared(Parsed("isl,osl,hash_ids\n20,1,1|2\n48,1,1|2|3\n"), 0, 1), 20);
}

TEST(SharingTest, TokensThatNoIdCoversAreTheRequestsAlone) {
  const Trace trace = Parsed("isl,osl,hash_ids\n99,1,1|2\n99,1,1|2\n99,1,\n", {.block_size = 16});
  EXPECT_EQ(Shared(trace, 0, 1), 32);
  EXPECT_EQ(trace.requests[2].chain, kNoChain);
}

TEST(SharingTest, TheIdCountsFixTheBlockSize) {
  EXPECT_EQ(Parsed("isl,osl,hash_ids\n200,1,1|2\n101,1,1|2\n").block_size, 100);
  EXPECT_EQ(Parsed("isl,osl,hash_ids\n191,1,1|2\n64,1,1\n").block_size, 128);
  EXPECT_EQ(Parsed("isl,osl,hash_ids\n191,1,1|2\n192,1,1|2|3\n128,1,1|2\n").block_size, 64);
  EXPECT_EQ(Parsed("input_length,output_length,hash_ids\n9,1,1\n").block_size, 512);
}

TEST(SharingTest, OnlyFullBlocksOfEarlierPromptsCountAsIdealHits) {
  const Trace trace = Parsed("time_s,isl,osl,hash_ids\n2,48,1,1|2|3\n1,40,1,1|2|3\n3,48,1,1|2|3\n");
  EXPECT_EQ(IdealHitTokens(trace, 16), 32 + 48);
}

TEST(SharingTest, TokenIdsShareToTheTokenAndThroughTheOutput) {
  const char* text = R"({"input_ids":[5,6,7],"output_ids":[8,9]}
{"input_ids":[5,6,7,8,1,1],"output_ids":[2]})";
  EXPECT_EQ(Shared(Parsed(text), 0, 1), 4);
  EXPECT_EQ(Shared(Parsed(text, {.reuse_outputs = false}), 0, 1), 3);
}

TEST(SharingTest, SamplesShareTheirPromptAndNothingMore) {
  const Trace trace = Parsed("time_s,isl,osl,n,session\n0,70,9,3,a\n1,90,1,1,a\n");
  EXPECT_EQ(RowsOf(trace), (Rows{{0, 70, 9}, {0, 70, 9}, {0, 70, 9}, {1000, 90, 1}}));
  EXPECT_EQ(Shared(trace, 0, 1), 70);
  EXPECT_EQ(Shared(trace, 1, 2), 70);
  EXPECT_EQ(Shared(trace, 0, 3), 79);
}

TEST(SessionTest, ATurnContinuesAsMuchOfTheLastAsItHasRoomFor) {
  const char* text =
      "time_s,isl,osl,session\n0,64,33,a\n1,120,30,a\n2,130,1,a\n3,90,1,a\n4,99,1,b\n";
  const Trace trace = Parsed(text);
  EXPECT_EQ(Shared(trace, 0, 1), 97);
  EXPECT_EQ(Shared(trace, 1, 2), 120);
  EXPECT_EQ(Shared(trace, 2, 3), 0);
  EXPECT_EQ(Shared(trace, 3, 4), 0);
  EXPECT_THAT(trace.assumptions, Contains(HasSubstr("inferred from sessions: 2 turns")));
  EXPECT_THAT(trace.dependencies, IsEmpty());
  EXPECT_EQ(Shared(Parsed(text, {.reuse_outputs = false}), 0, 1), 64);
}

TEST(SessionTest, TurnsAreInTimeOrderWhateverTheRowOrder) {
  EXPECT_EQ(Shared(Parsed("time_s,isl,osl,session\n5,120,1,a\n1,64,33,a\n"), 0, 1), 97);
}

TEST(SessionTest, AnOutputIsReusedOnlyIfTheIdsShowThatThePromptWas) {
  const std::string first = "time_s,isl,osl,session,hash_ids\n0,40,20,a,1|2|3\n";
  EXPECT_EQ(Shared(Parsed(first + "1,64,1,a,1|2|4|5\n"), 0, 1), 60);
  EXPECT_EQ(Shared(Parsed(first + "1,64,1,a,1|2|4|5\n", {.reuse_outputs = false}), 0, 1), 32);
  EXPECT_EQ(Shared(Parsed(first + "1,64,1,a,1|7|4|5\n"), 0, 1), 16);
  EXPECT_EQ(Shared(Parsed(first + "1,59,1,a,1|2|4|5\n"), 0, 1), 32);
  EXPECT_EQ(Shared(Parsed(first + "1,64,1,b,1|2|4|5\n"), 0, 1), 32);
}

TEST(SessionTest, ReusingAnOutputTakesNothingFromAnEqualPrompt) {
  const Trace trace = Parsed(
      "time_s,isl,osl,session,hash_ids\n0,40,20,a,1|2|3\n1,40,9,b,1|2|3\n2,64,1,a,1|2|4|5\n");
  EXPECT_EQ(Shared(trace, 0, 1), 40);
  EXPECT_EQ(Shared(trace, 0, 2), 60);
}

TEST(SessionTest, MooncakeTurnsWaitForTheTurnBefore) {
  const Trace trace = Parsed(R"({"session_id":"a","timestamp":10,"input_length":9,"output_length":1}
{"session_id":"b","timestamp":0,"input_length":8,"output_length":1}
{"session_id":"a","delay":250,"input_length":7,"output_length":1})");
  EXPECT_EQ(RowsOf(trace), (Rows{{10, 9, 1}, {0, 8, 1}, {10, 7, 1}}));
  EXPECT_THAT(WaitsOf(trace), ElementsAre(std::tuple(2, 0, 250)));
}

TEST(SessionTest, WaitForNamesRequestsAnywhereInTheTrace) {
  const Trace trace = Parsed(
      R"({"request_id":"c","wait_for":["a","b","gone"],"delay":5,"tool_wait_ms":2,"input_length":1,"output_length":1}
{"request_id":"a","timestamp":0,"input_length":1,"output_length":1}
{"request_id":"b","timestamp":1,"input_length":1,"output_length":1})");
  EXPECT_THAT(WaitsOf(trace), ElementsAre(std::tuple(0, 1, 7), std::tuple(0, 2, 7)));
  EXPECT_THAT(trace.warnings, Contains(HasSubstr("f:1: wait_for names a request that")));
}

TEST(SessionTest, ASubRequestWaitsForTheToolOfTheOneBefore) {
  const Trace trace = Parsed(
      R"({"session_id":"s","arrival_time_ns":5,"sub_requests":[{"input_toks":9,"output_toks":2,"tool_duration_ns":30000000},{"input_toks":20,"output_toks":1,"tool_duration_ns":0}]})");
  EXPECT_THAT(WaitsOf(trace), ElementsAre(std::tuple(1, 0, 30)));
  EXPECT_EQ(Shared(trace, 0, 1), 11);
}

TEST(ChainsTest, ALongSessionOfRepeatedTurnsHasShortPaths) {
  TraceBuilder builder;
  std::vector<std::uint64_t> ids;
  for (std::uint64_t turn = 0; turn < 500; ++turn) {
    ids.push_back(1000 + turn);  // the partial block, which the next turn replaces
    const TraceRow row{.prompt = 16 * std::ssize(ids) - 8, .output = 1, .hash_ids = ids};
    builder.Add(row);
    builder.Add(row);
    ids.back() = turn;
  }
  const Trace trace = builder.Finish();
  for (RequestId id = 0; id < 1000; ++id) EXPECT_LE(PathOf(trace, id).size(), 3U);
  EXPECT_EQ(Shared(trace, 998, 999), 499 * 16 + 8);
  EXPECT_EQ(Shared(trace, 997, 999), 498 * 16);
}

struct IdRow {
  int prompt;
  std::vector<std::int64_t> ids;
};

// Few distinct ids, in runs that count up across powers of ten.
std::vector<IdRow> RandomIdRows(Random& random, int block_size) {
  std::vector<IdRow> rows;
  const std::int64_t base = std::to_array<std::int64_t>({0, 93, 9'999'994})[random.Between(0, 2)];
  while (rows.size() < 24) {
    IdRow row;
    if (!rows.empty()) row = rows[random.Between(0, std::ssize(rows) - 1)];
    row.ids.resize(random.Between(0, std::ssize(row.ids)));
    for (std::int64_t id = base + random.Between(0, 2), left = random.Between(0, 12); left-- > 0;) {
      row.ids.push_back(id += random.Chance(0.9) ? 1 : 2);
    }
    const std::int64_t covered = std::ssize(row.ids) * block_size;
    row.prompt =
        static_cast<int>(std::max<std::int64_t>(1, covered + random.Between(1 - block_size, 2)));
    rows.push_back(row);
  }
  return rows;
}

TEST(ChainsTest, RequestsShareWhatTheirIdsSayBeforeAndAfterConversion) {
  constexpr int kBlockSize = 4;
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const std::vector<IdRow> rows = RandomIdRows(random, kBlockSize);
    std::string text;
    for (const IdRow& row : rows) {
      text += absl::StrFormat("{\"input_length\": %d, \"output_length\": 1, \"hash_ids\": [%s]}\n",
                              row.prompt, absl::StrJoin(row.ids, seed % 2 == 0 ? ", " : ","));
    }
    const Trace trace = Parsed(text, {.block_size = kBlockSize});
    const Trace converted = Parsed(Written(trace));
    for (RequestId a = 0; a < std::ssize(rows); ++a) {
      int most = 0;
      for (RequestId b = 0; b < std::ssize(rows); ++b) {
        if (a == b) continue;
        const auto equal =
            std::ranges::mismatch(rows[a].ids, rows[b].ids).in1 - rows[a].ids.begin();
        const int expected =
            std::min({static_cast<int>(equal) * kBlockSize, rows[a].prompt, rows[b].prompt});
        ASSERT_EQ(Shared(trace, a, b), expected) << "seed " << seed;
        ASSERT_EQ(Shared(converted, a, b), expected) << "seed " << seed;
        most = std::max(most, expected);
      }
      ASSERT_EQ(trace.requests[a].chain_tokens, most) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace kvsim::internal
