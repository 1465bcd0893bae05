// The times that one request experienced, and limits on them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "kvsim/replay.h"

namespace kvsim::internal {

enum class Latency : std::uint8_t { kQueue, kTtft, kTpot, kStall, kEndToEnd };

inline constexpr std::array<std::string_view, 5> kLatencyNames = {"queue", "ttft", "tpot", "stall",
                                                                  "e2e"};

// In nanoseconds; nothing if the request did not get that far.
inline std::optional<double> LatencyOf(const Outcome& outcome, Latency latency) {
  const auto since_arrival = [&](Nanos time) -> std::optional<double> {
    if (time == kNever) return std::nullopt;
    return static_cast<double>(time - outcome.arrival);
  };
  switch (latency) {
    case Latency::kQueue:
      return since_arrival(outcome.first_scheduled);
    case Latency::kTtft:
      return since_arrival(outcome.first_token);
    case Latency::kTpot:
      if (outcome.finish == kNever || outcome.output_tokens < 2) return std::nullopt;
      return static_cast<double>(outcome.finish - outcome.first_token) /
             (outcome.output_tokens - 1);
    case Latency::kStall:
      if (outcome.first_scheduled == kNever) return std::nullopt;
      return static_cast<double>(outcome.stalled);
    case Latency::kEndToEnd:
      break;
  }
  return since_arrival(outcome.finish);
}

// What --slo states.
class Slo {
 public:
  // Reads "ttft=2s,tpot=50ms". Throws Error.
  explicit Slo(std::string_view text);

  // A request that was rejected or timed out never meets it.
  bool IsMetBy(const Outcome& outcome) const;

 private:
  std::vector<std::pair<Latency, double>> limits_;
};

}  // namespace kvsim::internal
