// Tables and sentences that the text report and the page both show.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/run_summary.h"

namespace kvsim::internal {

using Row = std::vector<std::string>;
// The first is the header.
using Rows = std::vector<Row>;

// Rows for a terminal. A header's cell may have two lines, and a last column of "notes" wraps.
std::string RowsText(Rows rows);

// Each of `texts` after `lead`, wrapped for a terminal.
std::string Paragraphs(std::string_view lead, const std::vector<std::string>& texts);

// A line of a list: "Model", and what the model is.
struct Fact {
  std::string name;
  std::string text;
  bool is_detail = false;  // a report of one screen leaves it out
};
using Facts = std::vector<Fact>;

std::string FactsText(const Facts& facts);

// The engine, GPUs, model, pool and step time of the first of `runs`. A fact says so if it does not
// hold for the others.
Facts DeploymentFacts(const std::vector<const RunSummary*>& runs);

// "8 x h100 in 4 replicas; bytes are those of one GPU in each replica, summed over the 4 replicas"
std::string GpusText(const RunSummary& run);

// "12.3%" and "850 ms". What is unknown reads "-".
std::string ShareText(std::optional<double> share);
std::string MillisecondsText(std::optional<double> milliseconds);
// "+4.5%".
std::string ErrorText(std::optional<double> share);

std::string Capitalized(std::string_view text);

}  // namespace kvsim::internal
