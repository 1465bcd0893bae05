// What the rows of a comparison are judged on, and when a gap is more than chance would explain.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/compare.h"

namespace kvsim::internal {

// What a measure tells of.
enum class Concern : std::uint8_t { kSlo, kService, kGpus, kCache, kMemory };

// A gap is material if it exceeds both floors, and twice the range of the jittered repeats.
struct Measure {
  std::string_view metric;
  std::string_view name;
  Concern concern = Concern::kService;
  bool higher_is_better = false;
  double least_gap = 0;
  double least_share = 0;  // of the larger value
  // Of chance events, whose noise is at least its square root even where jitter reorders nothing.
  bool is_count = false;
};

std::span<const Measure> Measures();

using RowList = std::vector<std::size_t>;

// How the rows that started stand on one measure. A row in which it is null neither wins nor loses.
class Standings {
 public:
  Standings(const Measure& measure, std::span<const ComparedRun> runs);

  const Measure& measure() const { return *measure_; }

  // Those of `rows` that have a value, the best first.
  RowList Ranked(RowList rows) const;
  // Whether `winner` is materially better than `loser`.
  bool Beats(std::size_t winner, std::size_t loser) const;
  // Their gap as a share of the larger value; 0 unless `winner` beats `loser`.
  double Lead(std::size_t winner, std::size_t loser) const;
  // The exact run's figure, as the table has it.
  std::string Text(std::size_t row) const;

 private:
  struct Standing {
    double exact = 0;
    double value = 0;  // the mean, if every row has repeats
    double noise = 0;  // the range of its repeats, or else of the first row's
    Tokens block_size = 0;
    double unseen = 0;  // what sharing finer than the trace's hashes could add
    bool known = false;
  };

  const Measure* measure_;
  std::vector<Standing> rows_;
};

// One for each of Measures().
std::vector<Standings> StandingsOf(std::span<const ComparedRun> runs);

}  // namespace kvsim::internal
