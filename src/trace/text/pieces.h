// Logged text, cut into pieces that are each stored once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace kvsim::internal {

using PieceId = std::int32_t;

enum class PieceKind : std::uint8_t {
  // Only equal or not.
  kStart,   // the model and the salt; or what a template puts for a missing system prompt
  kHeader,  // of a message; its text is the role
  kOpaque,  // an image, or a history that the log lacks
  kElided,  // the middle of a long text, which the log has left out
  // Two of these share as many bytes as they open with.
  kSystem,
  kTools,
  kText,
  kToolCall,
  kToolResult,
  kReasoning,
};
inline constexpr std::size_t kPieceKinds = static_cast<std::size_t>(PieceKind::kReasoning) + 1;

struct Piece {
  std::string_view text() const { return {start, size}; }
  bool is_text() const { return kind >= PieceKind::kSystem; }

  const char* start = nullptr;
  std::uint16_t size = 0;
  PieceKind kind = PieceKind::kText;
  bool ends_at_cut = false;  // and not merely where its text did
  float tokens = 0;          // a guess from the characters alone; 1 if it is not text
  PieceId next = -1;         // that followed it last
};

// How many bytes two pieces that differ open with alike, and end with.
std::size_t CommonStart(const Piece& a, const Piece& b);
std::size_t CommonEnd(const Piece& a, const Piece& b);

// Text is cut where its own bytes say, about every 250 of them. So text that is repeated gives the
// same pieces wherever it stands, also after a part that has changed.
class PieceTable {
 public:
  const Piece& operator[](PieceId id) const { return pieces_[id]; }
  std::size_t size() const { return pieces_.size(); }

  // Appends the pieces of `text` to `out`.
  void Cut(PieceKind kind, std::string_view text, std::vector<PieceId>& out);
  // `text` as one piece, or a digest of it if it is long. REQUIRES: it is not empty.
  PieceId Whole(PieceKind kind, std::string_view text, float tokens = 1);

 private:
  PieceId Intern(Piece piece);

  std::vector<Piece> pieces_;
  absl::flat_hash_map<std::uint64_t, PieceId> by_hash_;
  std::deque<std::string> pages_;
};

}  // namespace kvsim::internal
