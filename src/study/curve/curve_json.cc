#include "study/curve/curve_json.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "kvsim/version.h"
#include "study/metric/metric_text.h"
#include "study/metric/or_null.h"
#include "study/metric/summary_json.h"

namespace kvsim::internal {
namespace {

Json BlockSizeCurveJson(const BlockSizeCurve& curve) {
  Json reaches = Json::array();
  for (const BlockSizeCurve::Reach& reach : curve.lru_reaches) {
    reaches.push_back({{"share", reach.share},
                       {"capacity_blocks", reach.capacity_blocks},
                       {"capacity_bytes", NumberJson(reach.capacity_bytes)}});
  }
  return {{"block_size", curve.block_size},
          {"block_bytes", NumberJson(curve.block_bytes)},
          {"ideal_hit_tokens", ValueOrNull(curve.ideal_hit_tokens)},
          {"ideal_hit_rate", ValueOrNull(curve.ideal_hit_rate)},
          {"lru_reaches", reaches}};
}

}  // namespace

Json ToJson(const std::vector<CurvePoint>& points) {
  Json json = Json::array();
  for (const CurvePoint& point : points) {
    json.push_back({{"eviction", point.eviction},
                    {"block_size", point.block_size},
                    {"capacity_blocks", point.capacity_blocks},
                    {"capacity_bytes", NumberJson(point.capacity_bytes)},
                    {"hit_tokens", ValueOrNull(point.hit_tokens)},
                    {"hit_rate", ValueOrNull(point.hit_rate)}});
  }
  return json;
}

Json CurveJson(const HitCurves& found, Json settings) {
  Json curves = Json::array();
  for (const BlockSizeCurve& curve : found.curves) curves.push_back(BlockSizeCurveJson(curve));
  return {{"version", Version()},
          {"warnings", found.warnings},
          {"assumptions", found.assumptions},
          {"settings", std::move(settings)},
          {"trace", ToJson(found.trace)},
          {"ideal_hit_tokens", ValueOrNull(found.curves[0].ideal_hit_tokens)},
          {"curves", curves},
          {"points", ToJson(found.points)}};
}

}  // namespace kvsim::internal
