#include "absl/strings/str_format.h"
#include "kvsim/trace_generator.h"
#include "kvsim/trace_shape.h"
#include "trace/helpers.h"

namespace kvsim::internal {
namespace {

Trace Shaped(const Trace& trace, const ShapeOptions& options) {
  return *ShapeTrace(std::make_shared<const Trace>(trace), options);
}

Trace ThreeTurns() {
  return Parsed(R"({"session_id":1,"timestamp":0,"input_length":10,"output_length":1}
{"session_id":1,"timestamp":1000,"delay":40,"input_length":20,"output_length":2}
{"session_id":1,"timestamp":3000,"delay":80,"input_length":30,"output_length":3})");
}

// Four requests on each of ten ticks of 2 s.
Trace Bunched() {
  std::string text = "time_s,isl,osl\n";
  for (int row = 0; row < 40; ++row) text += absl::StrFormat("%d,1,1\n", row / 4 * 2);
  return Parsed(text);
}

TEST(ShapeTest, NoOptionMeansNoCopy) {
  const auto trace = std::make_shared<const Trace>(ThreeTurns());
  EXPECT_EQ(ShapeTrace(trace, {.seed = 7}), trace);
}

TEST(ShapeTest, RateScaleShortensGapsAndPauses) {
  const Trace trace = Shaped(ThreeTurns(), {.rate_scale = 4});
  EXPECT_EQ(RowsOf(trace), (Rows{{0, 10, 1}, {250, 20, 2}, {750, 30, 3}}));
  EXPECT_THAT(WaitsOf(trace), ElementsAre(std::tuple(1, 0, 10), std::tuple(2, 1, 20)));
  EXPECT_THAT(MessageOf([] { Shaped(ThreeTurns(), {.rate_scale = 1e-12}); }),
              HasSubstr("73 years"));
}

TEST(ShapeTest, ARangeHoldsItsStartAndNotItsEnd) {
  const Trace trace = Shaped(ThreeTurns(), {.start = kSecond, .end = 3 * kSecond});
  EXPECT_EQ(RowsOf(trace), (Rows{{0, 20, 2}}));
  EXPECT_THAT(trace.dependencies, IsEmpty());
  EXPECT_THAT(MessageOf([] { Shaped(ThreeTurns(), {.start = 4 * kSecond}); }),
              HasSubstr("the trace runs from 0 to 3 s"));
}

TEST(ShapeTest, APartKeepsItsSharingAndWaitsAcrossWhatIsLeftOut) {
  const Trace part = SubTrace(ThreeTurns(), std::to_array<RequestId>({0, 2}));
  EXPECT_EQ(Shared(part, 0, 1), 11);
  EXPECT_THAT(WaitsOf(part), ElementsAre(std::tuple(1, 0, 80)));
}

TEST(ShapeTest, ASharedPrefixAddsToWhatWasShared) {
  const Trace trace =
      Shaped(Parsed("isl,osl,hash_ids\n64,1,1|2|3|4\n64,1,1|2|3|5\n64,1,6|7|8|9\n9,1,\n"),
             {.shared_prefix_tokens = 20});
  EXPECT_EQ(Shared(trace, 0, 1), 48);
  EXPECT_EQ(Shared(trace, 0, 2), 20);
  EXPECT_EQ(Shared(trace, 2, 3), 9);
  EXPECT_TRUE(Shaped(Bunched(), {.shared_prefix_tokens = 1}).knows_sharing);
}

// `count(tick)` requests at `time(tick)` seconds.
Trace Ticks(int ticks, const auto& count, const auto& time) {
  std::string text = "time_s,isl,osl\n";
  for (int tick = 0; tick < ticks; ++tick) {
    for (int i = 0; i < count(tick); ++i) text += absl::StrFormat("%d,1,1\n", time(tick));
  }
  return Parsed(text);
}
int TwoOrFour(int tick) { return tick % 2 == 0 ? 2 : 4; }
int EverySecond(int tick) { return tick; }

TEST(ShapeTest, APlainlyCoarseClockIsSpreadUnlessTheUserSaysNot) {
  const Trace coarse = Ticks(30, TwoOrFour, EverySecond);
  const Trace spread = Shaped(coarse, {});
  EXPECT_THAT(spread.assumptions, Contains(HasSubstr("ticks of 1 s")));
  EXPECT_EQ(spread.requests[1].arrival, 500 * kMillisecond);
  EXPECT_EQ(spread.requests[3].arrival, 1250 * kMillisecond);
  EXPECT_EQ(RowsOf(Shaped(coarse, {.spread_arrivals = false})), RowsOf(coarse));
}

TEST(ShapeTest, FewEqualOrUnevenlySpacedBurstsStayBursts) {
  EXPECT_EQ(Ticks(8, TwoOrFour, EverySecond).tick, std::nullopt);
  EXPECT_EQ(Ticks(30, [](int) { return 4; }, EverySecond).tick, std::nullopt);
  EXPECT_EQ(Ticks(30, TwoOrFour, [](int tick) { return 40 * tick + tick * tick; }).tick,
            std::nullopt);
  const Trace spread = Shaped(Bunched(), {.spread_arrivals = true});
  for (int id = 0; id < 40; ++id) EXPECT_EQ(spread.requests[id].arrival, id * (kSecond / 2));
}

TEST(ShapeTest, PoissonArrivalsKeepTheOrderAndFollowTheSeed) {
  const Trace source = GenerateTrace({.kind = "burst", .requests = 4000});
  const Trace trace = Shaped(source, {.request_rate = 100});
  EXPECT_TRUE(std::ranges::is_sorted(trace.requests, {}, &Request::arrival));
  EXPECT_NEAR(static_cast<double>(trace.requests.back().arrival) / kSecond, 40, 2);
  EXPECT_EQ(RowsOf(trace), RowsOf(Shaped(source, {.request_rate = 100})));
  EXPECT_NE(RowsOf(trace), RowsOf(Shaped(source, {.request_rate = 100, .seed = 1})));
}

TEST(ShapeTest, JitterBreaksTiesAndMovesNothingFar) {
  const Trace source = Bunched();
  const Trace trace = Shaped(source, {.jitter = kMillisecond});
  EXPECT_FALSE(std::ranges::is_sorted(trace.requests, {}, &Request::arrival));
  for (int id = 0; id < 40; ++id) {
    EXPECT_LT(std::abs(trace.requests[id].arrival - source.requests[id].arrival), kMillisecond);
  }
}

TEST(WriterTest, NothingOfTheSourceIsLeft) {
  EXPECT_EQ(Written(Parsed(R"({"input_ids":[777,888],"output_ids":[999],"model":"m","text":"x"})")),
            R"({"input_length":2,"output_length":1,"hash_ids":[0,1],"trace_block_size":1})"
            "\n");
}

TEST(WriterTest, EveryKindOfTraceReadsBackTheSame) {
  std::vector<Trace> traces = {
      ThreeTurns(), Bunched(), Parsed("isl,osl,n,priority,max_tokens\n9,2,3,-1,7\n"),
      Shaped(GenerateTrace({.requests = 40}), {.shared_prefix_tokens = 1000, .jitter = 999})};
  for (const std::string_view kind : TraceKindNames()) {
    traces.push_back(GenerateTrace({.kind = std::string(kind), .requests = 60}));
  }
  for (const Trace& trace : traces) {
    const std::string text = Written(trace);
    const Trace again = Parsed(text);
    ASSERT_EQ(RowsOf(again), RowsOf(trace));
    EXPECT_EQ(WaitsOf(again), WaitsOf(trace));
    EXPECT_EQ(std::tie(again.has_times, again.knows_sharing, again.block_size),
              std::tie(trace.has_times, trace.knows_sharing, trace.block_size));
    for (RequestId a = 0; a < std::ssize(trace.requests); ++a) {
      const auto fields = [a](const Trace& of) {
        return std::tie(of.requests[a].priority, of.requests[a].max_tokens, of.requests[a].session);
      };
      ASSERT_EQ(fields(again), fields(trace));
      for (RequestId b = 0; b < a; ++b) ASSERT_EQ(Shared(again, a, b), Shared(trace, a, b)) << text;
    }
  }
}

TEST(WriterTest, OutputReuseCanBeSwitchedOffAfterConversion) {
  const std::string text =
      Written(Parsed("isl,osl,session,hash_ids\n40,20,a,1|2|3\n64,1,a,1|2|4|5\n"));
  EXPECT_EQ(Shared(Parsed(text), 0, 1), 60);
  EXPECT_EQ(Shared(Parsed(text, {.reuse_outputs = false}), 0, 1), 32);
}

TEST(GeneratorTest, LengthsTurnsAndSharingCanBeSet) {
  const Trace trace = GenerateTrace({.kind = "agent",
                                     .requests = 4,
                                     .input_tokens = "100",
                                     .output_tokens = "10",
                                     .turns = "2",
                                     .prefix_tokens = 256,
                                     .prefixes = 1});
  EXPECT_EQ(trace.requests[0].prompt, 356);
  EXPECT_EQ(trace.requests[1].prompt, 466);
  EXPECT_EQ(Shared(trace, 0, 1), 366);
  EXPECT_EQ(Shared(trace, 1, 3), 256);
  EXPECT_EQ(trace.dependencies.size(), 2U);
}

TEST(GeneratorTest, DistributionsHaveTheirMeans) {
  for (const auto& [text, mean] :
       {std::pair("uniform:100,300", 200), {"exponential:200", 200}, {"lognormal:200,0.5", 227}}) {
    double sum = 0;
    const Trace trace = GenerateTrace({.kind = "burst", .requests = 5000, .output_tokens = text});
    for (const Request& request : trace.requests) sum += request.output;
    EXPECT_NEAR(sum / 5000, mean, 8) << text;
  }
  for (const char* text : {"0", "uniform:5,2", "normal:5,1", "lognormal:5", "1,2", "x"}) {
    EXPECT_THAT(MessageOf([text] { GenerateTrace({.turns = text}); }),
                HasSubstr("--turns must be"));
  }
}

TEST(GeneratorTest, GapsHaveTheRateAndTheVarianceOfTheirGammaShape) {
  for (const double shape : {0.25, 1.0, 4.0}) {
    const Trace trace = GenerateTrace(
        {.kind = "burst", .requests = 10'000, .request_rate = 10, .burstiness = shape});
    double squares = 0;
    for (std::size_t id = 1; id < trace.requests.size(); ++id) {
      const double gap = (trace.requests[id].arrival - trace.requests[id - 1].arrival) / 1e8;
      squares += (gap - 1) * (gap - 1);
    }
    EXPECT_NEAR(trace.requests.back().arrival / 1e9, 1000, 5);
    EXPECT_NEAR(squares / 10'000 * shape, 1, 0.12);
  }
}

}  // namespace
}  // namespace kvsim::internal
