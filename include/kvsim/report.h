// The studies' results, as text for a person, as a page, and as JUnit XML.
#pragma once

#include <cstdint>
#include <string>

#include "kvsim/calibrate.h"
#include "kvsim/check.h"
#include "kvsim/compare.h"
#include "kvsim/fit.h"
#include "kvsim/hit_curve.h"
#include "kvsim/run.h"
#include "kvsim/size.h"

namespace kvsim {

// A run's report is one screen, or has all its tables too.
enum class Detail : std::uint8_t { kOneScreen, kAll };

std::string TextReport(const RunResult& run, Detail detail = Detail::kOneScreen);
std::string TextReport(const CompareResult& result);
std::string TextReport(const FitResult& result);
std::string TextReport(const HitCurveResult& result);
std::string TextReport(const CheckResult& result);
std::string TextReport(const SizeResult& result);
std::string TextReport(const Calibration& calibration);

// One page that opens offline. It draws the timelines that the result holds, and runs nothing, so
// `options` play no part. A fleet's run needs ReplayOptions::timeline_peaks.
std::string HtmlReport(const RunResult& result);
std::string HtmlReport(const CompareResult& result, const BatchOptions& options = {});
std::string HtmlReport(const FitResult& result, const BatchOptions& options = {});
std::string HtmlReport(const HitCurveResult& result);

std::string JunitReport(const CheckResult& result);

}  // namespace kvsim
