#include "kvsim/metric.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "kvsim/error.h"

namespace kvsim::internal {
namespace {

Json Summary() {
  return Json::parse(R"({"version": "1", "prefix": {"hit_rate": null}, "replicas": [{"steps": 7}],
                         "settings": {"seed": 0}})");
}

TEST(MetricTest, APathLeadsThroughObjectsAndLists) {
  EXPECT_EQ(MetricAt(Summary(), "replicas[0].steps"), 7);
  EXPECT_TRUE(MetricAt(Summary(), "prefix.hit_rate").is_null());
  EXPECT_TRUE(MetricAt(Summary(), "prefix.hit_rate.part").is_null());
  EXPECT_THAT(MetricPaths(Summary()), testing::ElementsAre("prefix.hit_rate", "replicas.0.steps"));
}

TEST(MetricTest, AnythingElseIsAnError) {
  EXPECT_THAT([] { MetricAt(Summary(), "prefix.hitrate"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("did you mean prefix.hit_rate?")));
  for (const char* path : {"", "prefix", "version", "replicas.1.steps", "replicas.0.steps.x"}) {
    EXPECT_THROW(MetricAt(Summary(), path), Error) << path;
  }
}

}  // namespace
}  // namespace kvsim::internal
