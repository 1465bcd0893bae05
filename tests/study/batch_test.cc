#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <stdexcept>

#include "kvsim/compare.h"
#include "kvsim/error.h"
#include "kvsim/fit.h"
#include "kvsim/layout.h"
#include "kvsim/report.h"
#include "kvsim/trace_generator.h"
#include "report/page_timeline.h"
#include "study/check/minimize.h"

namespace kvsim::internal {
namespace {

std::shared_ptr<const Trace> SmallChat() {
  return std::make_shared<const Trace>(GenerateTrace({.requests = 40}));
}

Sweep TwoBlockSizes() {
  return Sweep().Set("model", {"llama-3.1-8b"}).Set("block-size", {"16,64"});
}

TEST(BatchTest, AnExecutorGivesTheSameComparisonAsThreads) {
  std::size_t jobs_seen = 0;
  const Executor executor = [&](const std::vector<Job>& jobs) {
    std::vector<JobResult> results;
    results.reserve(jobs.size());
    for (const Job& job : jobs) results.push_back({Json::parse(RunJob(job).summary.dump()), ""});
    jobs_seen += jobs.size();
    return results;
  };
  EXPECT_EQ(Compare(TraceSource(SmallChat()), TwoBlockSizes(), 2, {.executor = executor}).summary,
            Compare(TraceSource(SmallChat()), TwoBlockSizes(), 2).summary);
  EXPECT_EQ(jobs_seen, 6);
}

TEST(BatchTest, APolicysOwnExceptionReachesTheCallerFromAnyThread) {
  struct Throwing : AdmissionPolicy {
    Verdict Admit(const Candidate& /*request*/, const EngineView& /*engine*/) override {
      throw std::logic_error("mine");
    }
  };
  BatchOptions options{.threads = 4};
  options.replay.policies.Add<Throwing>("throwing");
  const Sweep sweep = TwoBlockSizes().Set("admission", {"vllm,throwing"});
  EXPECT_THROW(Compare(TraceSource(SmallChat()), sweep, 0, options), std::logic_error);
}

TEST(BatchTest, ALoadedTraceCannotBeReadInASecondWay) {
  const Sweep sweep = TwoBlockSizes().Set("trace-block-size", {"16,32"});
  EXPECT_THROW(Compare(TraceSource(SmallChat()), sweep), Error);
}

TEST(MinimizeTest, KeepsExactlyTheRequestsThatTheFailureNeeds) {
  Trace trace;
  for (int prompt = 1; prompt <= 1000; ++prompt)
    trace.requests.push_back({.prompt = prompt, .output = 1});
  const auto fails = [](const std::shared_ptr<const Trace>& part) {
    return std::ranges::count_if(part->requests, [](const Request& request) {
             return request.prompt % 100 == 7;
           }) >= 3;
  };
  for (const int threads : {1, 3}) {
    const auto least = Minimize(std::make_shared<const Trace>(trace), fails, threads);
    std::vector<int> prompts;
    for (const Request& request : least->requests) prompts.push_back(request.prompt);
    EXPECT_THAT(prompts, testing::ElementsAre(7, 107, 207));
  }
}

TEST(BatchTest, AnExecutorGivesTheSameFitAsThreads) {
  const Executor executor = [](const std::vector<Job>& jobs) {
    std::vector<JobResult> results;
    results.reserve(jobs.size());
    for (const Job& job : jobs) results.push_back({Json::parse(RunJob(job).summary.dump()), ""});
    return results;
  };
  const FitQuery query{.find = "replicas", .require = {"concurrency.peak >= 1"}, .repeats = 1};
  EXPECT_EQ(Fit(TraceSource(SmallChat()), TwoBlockSizes(), query, {.executor = executor}).summary,
            Fit(TraceSource(SmallChat()), TwoBlockSizes(), query).summary);
}

TEST(BatchTest, AStudyLoadsItsModelOnce) {
  const std::string path = testing::TempDir() + "loaded-once.json";
  std::ofstream(path) << LayoutToJson(LoadLayout("llama-3.1-8b"));
  const BatchOptions options{.threads = 1, .on_progress = [&](std::size_t, std::size_t) {
                               std::filesystem::remove(path);
                             }};
  const Sweep sweep = TwoBlockSizes().Set("model", {path});
  EXPECT_EQ(Compare(TraceSource(SmallChat()), sweep, 0, options).comparison.runs[1].error, "");
}

TEST(BatchTest, AResultOfAnotherFormIsRefused) {
  const Executor executor = [](const std::vector<Job>& jobs) {
    return std::vector<JobResult>(jobs.size(), {.summary = Json::object()});
  };
  EXPECT_THROW(Compare(TraceSource(SmallChat()), TwoBlockSizes(), 0, {.executor = executor}),
               Error);
}

TEST(BatchTest, APageDrawsWhatTheStudyKeptAndRunsNothing) {
  const CompareResult result = Compare(TraceSource(SmallChat()), TwoBlockSizes());
  EXPECT_EQ(result.timelines.size(), 2);
  BatchOptions options;
  options.replay.on_step = [](const StepRecord&) { ADD_FAILURE(); };
  EXPECT_THAT(HtmlReport(result, options), testing::HasSubstr("Side by side"));
}

TEST(PageTimelineTest, ThinningKeepsThePeaksTheCountsAndTheMeans) {
  const RunResult run = kvsim::Run(SmallChat(), TwoBlockSizes().fixed, {.interval = kMillisecond});
  ASSERT_GT(run.replay.timeline.size(), 1000);
  const Json data = TimelineData(run, "", 10);
  const Usage& usage = run.replay.total.usage;
  const auto values = [&](std::string_view name) {
    for (const Json& chart : data["charts"]) {
      for (const Json& series : chart["series"]) {
        if (series["name"] != name) continue;
        return data["columns"][series["column"].get<int>()]["values"].get<std::vector<double>>();
      }
    }
    return std::vector<double>{-1};
  };
  EXPECT_LE(data["seconds"].size(), 11);
  EXPECT_EQ(std::ranges::max(values("Peak allocated")), usage.peak[kAllocated]);
  EXPECT_EQ(std::ranges::max(values("Peak running")), usage.running.peak);
  const std::vector<double> hits = values("Hit");
  EXPECT_EQ(std::reduce(hits.begin(), hits.end()), run.metrics.tokens.hit);
  const std::vector<double> seconds = data["seconds"];
  double area = 0;
  for (std::size_t i = 0; const double mean : values("Allocated")) {
    area += mean * (seconds[i + 1] - seconds[i]);
    ++i;
  }
  EXPECT_NEAR(area / seconds.back() / usage.mean[kAllocated], 1, 1e-3);
}

}  // namespace
}  // namespace kvsim::internal
