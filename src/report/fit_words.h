// The sentences and tables of a fit, which the text report and the page both show.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kvsim/fit.h"
#include "report/rows.h"

namespace kvsim::internal {

// A value of the first candidate, with its unit; "none" for nothing.
std::string FitValueText(const FitFindings& fit, std::optional<double> value);

// The answer, then how to use it; or what binds.
std::vector<std::string> FitAnswer(const FitFindings& fit);
// What the answer survived, and how far it is from the knife-edge.
std::vector<std::string> FitMargins(const FitFindings& fit);

Rows ProbeRows(const FitFindings& fit);
Rows CandidateRows(const FitFindings& fit);

}  // namespace kvsim::internal
