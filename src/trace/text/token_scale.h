// How many tokens logged text stands for, learnt from the log's own counts.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "kvsim/trace.h"
#include "trace/text/text_log.h"

namespace kvsim::internal {

// A factor on the guessed tokens of each kind of piece, by least squares over the prompts.
class TokenScale {
 public:
  TokenScale(const TextLog& log, const Trace& trace);

  double TokensOf(const Piece& piece) const {
    return weights_[static_cast<std::size_t>(piece.kind)] * piece.tokens;
  }
  // Whether the counts say that the template leaves such pieces out of a prompt. Most leave out
  // reasoning that a user's message follows.
  bool IsLeftOut(PieceKind kind, bool before_user) const;
  // The share of the prompts' tokens that their text would be, going by the guesses alone.
  double coverage() const { return coverage_; }

 private:
  std::array<double, kPieceKinds + 1> factors_{};  // the last is for earlier turns' reasoning
  // The same, but what prompts leave out weighs as any text, since a reply still has it.
  std::array<double, kPieceKinds> weights_{};
  double coverage_ = 1;
};

// Places in the text of one row, in bytes and in tokens.
class RowRuler {
 public:
  RowRuler(const TextLog& log, const TokenScale& scale) : log_(log), scale_(scale) {}

  void Measure(const TextRow& row);

  // Of a piece; the place after the last gives the end.
  std::int64_t StartOf(std::size_t place) const { return starts_[place]; }
  std::int64_t end() const { return starts_.back(); }
  // The piece that holds this byte.
  std::size_t PlaceAt(std::int64_t byte) const;
  double TokensAt(std::int64_t byte) const;

 private:
  const TextLog& log_;
  const TokenScale& scale_;
  std::vector<std::int64_t> starts_;
  std::vector<double> tokens_;
};

}  // namespace kvsim::internal
