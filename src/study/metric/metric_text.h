// Metrics as numbers, and as people read them. A metric's name tells its unit.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kvsim/json.h"

namespace kvsim::internal {

// A metric as a number, with true as 1. Nothing if it is null. NumberAt throws as MetricAt does.
std::optional<double> AsNumber(const Json& value);
std::optional<double> NumberAt(const Json& summary, std::string_view metric);

// The error for a condition on a metric that is null.
std::string WhyNull(std::string_view metric);

bool IsInBytes(std::string_view metric);
bool IsInMilliseconds(std::string_view metric);
bool IsShare(std::string_view metric);  // from 0 to 1

// "1.56 GiB", "850 ms", "12.3%", "1,234"; "-" for nothing.
std::string MetricText(std::string_view metric, std::optional<double> value);
std::string MetricTextAt(const Json& summary, std::string_view metric);

// Enough digits to tell a value from a bound that it only just misses.
std::string PreciseText(double value);

// A whole number has no ".0".
Json NumberJson(double value);
Json NumberJson(std::optional<double> value);
std::string NumberText(double value);

}  // namespace kvsim::internal
