#include "trace/text/pieces.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "absl/strings/str_cat.h"

namespace kvsim::internal {
namespace {

constexpr std::size_t kShortestPiece = 24;
constexpr std::size_t kLongestPiece = 2048;

// The length of the first piece of `text`, or 0 if the text ends before a cut. A cut falls after
// four bytes whose hash is one of 224.
std::size_t FirstCut(std::string_view text) {
  const std::size_t limit = std::min(text.size(), kLongestPiece);
  for (std::size_t end = kShortestPiece; end <= limit; ++end) {
    std::uint32_t window = 0;
    std::memcpy(&window, text.data() + end - sizeof window, sizeof window);
    if (window * 0x9E3779B1U < 0xFFFFFFFFU / 224) return end;
  }
  return limit == kLongestPiece ? limit : 0;
}

enum CharacterClass : std::uint8_t { kLower, kUpper, kDigit, kSpace, kBreak, kMark, kWide };

constexpr std::array<std::uint8_t, 256> kCharacterClasses = [] {
  std::array<std::uint8_t, 256> classes{};
  const auto set = [&classes](int first, int last, CharacterClass own) {
    std::fill(classes.begin() + first, classes.begin() + last + 1, own);
  };
  set(0, 127, kMark);
  set(128, 255, kWide);
  set('a', 'z', kLower);
  set('A', 'Z', kUpper);
  set('0', '9', kDigit);
  set('\t', '\r', kBreak);
  set(' ', ' ', kSpace);
  return classes;
}();

// Hundredths of a token for a byte of each class (across) after one of each class (down), as
// byte-pair vocabularies tend to have it. The log's own counts then scale the whole.
constexpr std::array<std::array<std::uint8_t, 8>, 7> kByteCosts = {{
    {6, 90, 100, 0, 90, 90, 35},
    {10, 30, 100, 0, 90, 90, 35},
    {90, 90, 65, 0, 90, 90, 35},
    {85, 100, 170, 4, 40, 90, 35},
    {95, 100, 100, 60, 40, 90, 35},
    {75, 90, 100, 0, 60, 35, 35},
    {90, 90, 100, 0, 90, 90, 25},
}};

float GuessTokens(std::string_view text) {
  std::uint32_t cost = 0;
  std::uint8_t before = kLower;  // a piece mostly starts inside a word
  for (const char c : text) {
    const std::uint8_t own = kCharacterClasses[static_cast<unsigned char>(c)];
    cost += kByteCosts[before][own];
    before = own;
  }
  return static_cast<float>(cost) / 100;
}

bool AreComparable(const Piece& a, const Piece& b) { return a.kind == b.kind && a.is_text(); }

}  // namespace

std::size_t CommonStart(const Piece& a, const Piece& b) {
  return AreComparable(a, b) ? std::ranges::mismatch(a.text(), b.text()).in1 - a.start : 0;
}

std::size_t CommonEnd(const Piece& a, const Piece& b) {
  if (!AreComparable(a, b)) return 0;
  const std::string_view x = a.text();
  const std::string_view y = b.text();
  return std::ranges::mismatch(x.rbegin(), x.rend(), y.rbegin(), y.rend()).in1 - x.rbegin();
}

void PieceTable::Cut(PieceKind kind, std::string_view text, std::vector<PieceId>& out) {
  // Repeated text mostly goes on as it did the last time, which one comparison shows.
  const auto opens_text = [&](const Piece& piece) {
    return piece.kind == kind && text.starts_with(piece.text()) &&
           (piece.ends_at_cut || piece.size == text.size());
  };
  while (!text.empty()) {
    PieceId id = out.empty() ? -1 : pieces_[out.back()].next;
    if (id < 0 || !opens_text(pieces_[id])) {
      const std::size_t cut = FirstCut(text);
      id = Intern({.start = text.data(),
                   .size = static_cast<std::uint16_t>(cut > 0 ? cut : text.size()),
                   .kind = kind,
                   .ends_at_cut = cut > 0});
      if (!out.empty()) pieces_[out.back()].next = id;
    }
    out.push_back(id);
    text.remove_prefix(pieces_[id].size);
  }
}

PieceId PieceTable::Whole(PieceKind kind, std::string_view text, float tokens) {
  constexpr std::size_t kLongestWhole = 256;
  std::string digest;
  if (text.size() > kLongestWhole) {
    text = digest = absl::StrCat(absl::Hex(std::hash<std::string_view>()(text)));
  }
  return Intern({.start = text.data(),
                 .size = static_cast<std::uint16_t>(text.size()),
                 .kind = kind,
                 .tokens = tokens});
}

PieceId PieceTable::Intern(Piece piece) {
  constexpr std::size_t kPageBytes = std::size_t{1} << 18;
  const std::uint64_t hash =
      std::hash<std::string_view>()(piece.text()) + static_cast<std::uint64_t>(piece.kind);
  const auto [entry, is_new] = by_hash_.try_emplace(hash, static_cast<PieceId>(pieces_.size()));
  if (!is_new) return entry->second;
  if (pages_.empty() || pages_.back().size() + piece.size > kPageBytes) {
    pages_.emplace_back().reserve(kPageBytes);
  }
  std::string& page = pages_.back();
  page += piece.text();
  piece.start = page.data() + page.size() - piece.size;
  if (piece.tokens == 0) piece.tokens = GuessTokens(piece.text());
  pieces_.push_back(piece);
  return entry->second;
}

}  // namespace kvsim::internal
