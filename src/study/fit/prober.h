// Judges values of the setting that `fit` is looking for, each once.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kvsim/batch.h"
#include "kvsim/condition.h"

namespace kvsim::internal {

struct Probe {
  bool passed() const { return failure.empty(); }

  Json summary;         // of the exact run; null if it could not start
  std::string failure;  // the first reason that it does not pass
};

// Points on a Dial stand for `unit` of the setting each, so that a pool in bytes is whole blocks.
struct ProbeTarget {
  Json ValueAt(double point) const;
  Job JobAt(double point) const;

  Job job;
  std::string setting;
  double unit = 1;
  std::vector<Condition> conditions;
  int repeats = 0;
};

class Prober {
 public:
  Prober(ProbeTarget target, BatchOptions options);

  // Judges, side by side, those of `points` that are new. Throws Error for an unknown metric.
  void Try(const std::vector<double>& points);
  const Probe& At(double point);

  const std::map<double, Probe>& probes() const { return probes_; }

 private:
  // Empty if the run passes.
  std::string FailureOf(const JobResult& run) const;

  ProbeTarget target_;
  BatchOptions options_;
  std::map<double, Probe> probes_;
};

}  // namespace kvsim::internal
