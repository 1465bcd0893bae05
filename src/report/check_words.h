// What a failed check says, alike in the terminal and in JUnit XML.
#pragma once

#include <string>

#include "kvsim/check.h"

namespace kvsim::internal {

// "expected preemptions.total == 0, got 3"
std::string CheckExpectation(const Judgement& check);

// Several failures often have one event behind them, which is then told once.
std::string ScenarioFailures(const ScenarioResult& scenario);

}  // namespace kvsim::internal
