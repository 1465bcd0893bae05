#include "trace/text/token_scale.h"

#include <algorithm>
#include <numeric>

namespace kvsim::internal {
namespace {

constexpr std::size_t kOldReasoning = kPieceKinds;
constexpr std::size_t kAllText = kOldReasoning + 1;  // the tokenizer's own density
constexpr std::size_t kUnknowns = kAllText + 1;

// The variance of a guess, for each token.
constexpr double kUsualNoise = 0.3;

struct FactorPrior {
  double mean;
  double deviation;
  bool is_text = true;
};

// What is believed before the counts are seen. It settles what they cannot tell apart, such as a
// system prompt and tools that every request has. A header's cost is all but fixed: left free, it
// would soak up the errors in the guesses for a few system prompts, and move the forks.
constexpr std::array<FactorPrior, kUnknowns> kFactorPriors = {{
    {1, 30, false},      // start
    {6, 0.01, false},    // header, and the first word after it
    {500, 1000, false},  // opaque
    {1, 0.2},            // elided
    {1, 0.05},           // system
    {1, 0.5},            // tools
    {1, 0.05},           // text
    {1, 0.5},            // tool call
    {1, 0.2},            // tool result
    {1, 0.3},            // reasoning
    {0, 1},              // earlier turns' reasoning
    {0, 0.5, false},     // all text
}};

using Unknowns = std::array<double, kUnknowns>;

std::size_t FactorPlace(PieceKind kind, bool before_user) {
  return kind == PieceKind::kReasoning && before_user ? kOldReasoning
                                                      : static_cast<std::size_t>(kind);
}

// Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivots.
Unknowns SolveLinear(std::array<Unknowns, kUnknowns> matrix, Unknowns right) {
  for (std::size_t pivot = 0; pivot < kUnknowns; ++pivot) {
    for (std::size_t row = 0; row < kUnknowns; ++row) {
      if (row == pivot) continue;
      const double ratio = matrix[row][pivot] / matrix[pivot][pivot];
      for (std::size_t k = 0; k < kUnknowns; ++k) matrix[row][k] -= ratio * matrix[pivot][k];
      right[row] -= ratio * right[pivot];
    }
  }
  for (std::size_t k = 0; k < kUnknowns; ++k) right[k] /= matrix[k][k];
  return right;
}

// One prompt: the guessed tokens of each kind, and what the guesses leave of its count.
struct CountedPrompt {
  Unknowns amounts{};
  double count = 0;
  double unexplained = 0;
  bool is_whole = true;
};

CountedPrompt CountPrompt(const TextLog& log, const TextRow& row, double count) {
  CountedPrompt prompt{.count = count, .unexplained = count, .is_whole = row.is_whole};
  Unknowns& amounts = prompt.amounts;
  log.ForEachInPrompt(row,
                      [&](std::size_t, const Piece& piece, std::int64_t bytes, bool before_user) {
                        amounts[FactorPlace(piece.kind, before_user)] +=
                            piece.tokens * static_cast<double>(bytes) / piece.size;
                      });
  for (std::size_t k = 0; k < kAllText; ++k) {
    prompt.unexplained -= kFactorPriors[k].mean * amounts[k];
    if (kFactorPriors[k].is_text) amounts[kAllText] += kFactorPriors[k].mean * amounts[k];
  }
  return prompt;
}

// How far each factor is from its prior, if a count of n tokens has a variance of `noise` times n.
Unknowns FitShifts(const std::vector<CountedPrompt>& prompts, double noise) {
  constexpr double kPartialNoise = 100;  // times as much, where the text is not all there
  std::array<Unknowns, kUnknowns> normal{};
  Unknowns right{};
  for (std::size_t k = 0; k < kUnknowns; ++k) {
    normal[k][k] = 1 / (kFactorPriors[k].deviation * kFactorPriors[k].deviation);
  }
  for (const auto& [amounts, count, unexplained, is_whole] : prompts) {
    for (std::size_t a = 0; a < kUnknowns; ++a) {
      const double weight = amounts[a] / (noise * count * (is_whole ? 1 : kPartialNoise));
      right[a] += weight * unexplained;
      for (std::size_t b = 0; b < kUnknowns; ++b) normal[a][b] += weight * amounts[b];
    }
  }
  return SolveLinear(normal, right);
}

// The noise that a fit leaves. A few prompts can be fitted too well, so the usual has a say too.
double NoiseLeft(const std::vector<CountedPrompt>& prompts, const Unknowns& shifts) {
  double sum = kUsualNoise;
  for (const auto& [amounts, count, unexplained, is_whole] : prompts) {
    const double left =
        unexplained - std::inner_product(amounts.begin(), amounts.end(), shifts.begin(), 0.0);
    if (is_whole) sum += left * left / count;
  }
  return sum / static_cast<double>(1 + std::ranges::count_if(prompts, &CountedPrompt::is_whole));
}

}  // namespace

TokenScale::TokenScale(const TextLog& log, const Trace& trace) {
  std::vector<CountedPrompt> prompts;
  double counted = 0;
  double unexplained = 0;
  for (const TextRow& row : log.rows()) {
    if (!row.has_prompt_count) continue;
    prompts.push_back(CountPrompt(log, row, trace.requests[row.request].prompt));
    counted += prompts.back().count;
    unexplained += prompts.back().unexplained;
  }
  if (counted > 0) coverage_ = 1 - unexplained / counted;
  const Unknowns shifts = FitShifts(prompts, NoiseLeft(prompts, FitShifts(prompts, kUsualNoise)));
  for (std::size_t k = 0; k < kAllText; ++k) {
    const FactorPrior& prior = kFactorPriors[k];
    factors_[k] =
        std::max(0.0, prior.mean * (1 + (prior.is_text ? shifts[kAllText] : 0)) + shifts[k]);
  }
  for (std::size_t k = 0; k < kPieceKinds; ++k) {
    const bool is_left_out = IsLeftOut(static_cast<PieceKind>(k), /*before_user=*/false);
    weights_[k] = factors_[is_left_out ? static_cast<std::size_t>(PieceKind::kText) : k];
  }
}

bool TokenScale::IsLeftOut(PieceKind kind, bool before_user) const {
  constexpr double kLeastShare = 0.35;
  const bool is_optional =
      kind == PieceKind::kTools || kind == PieceKind::kToolCall || kind == PieceKind::kReasoning;
  return is_optional && factors_[FactorPlace(kind, before_user)] <
                            kLeastShare * factors_[static_cast<std::size_t>(PieceKind::kText)];
}

void RowRuler::Measure(const TextRow& row) {
  starts_.assign(1, 0);
  tokens_.assign(1, 0);
  for (const PieceId id : log_.PiecesOf(row)) {
    const Piece& piece = log_.table()[id];
    starts_.push_back(starts_.back() + piece.size);
    tokens_.push_back(tokens_.back() + scale_.TokensOf(piece));
  }
}

std::size_t RowRuler::PlaceAt(std::int64_t byte) const {
  return std::ranges::upper_bound(starts_, byte) - starts_.begin() - 1;
}

double RowRuler::TokensAt(std::int64_t byte) const {
  if (byte >= end()) return tokens_.back();
  const std::size_t place = PlaceAt(byte);
  const double share = static_cast<double>(byte - starts_[place]) /
                       static_cast<double>(starts_[place + 1] - starts_[place]);
  return tokens_[place] + share * (tokens_[place + 1] - tokens_[place]);
}

}  // namespace kvsim::internal
