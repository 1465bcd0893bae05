#include "trace/text/prefix_breaks.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace kvsim::internal {
namespace {

// Less than a block is no gain, and short texts are alike by chance.
constexpr double kLeastGain = 16;

enum class BreakCause : std::uint8_t { kEdit, kToolOrder, kReasoningDropped, kMessagesDropped };

// In bytes of the later prompt: it differs from `at`, and is alike again from `resumes` to `ends`.
struct Divergence {
  BreakCause cause = BreakCause::kEdit;
  std::int64_t at = 0;
  std::int64_t resumes = 0;
  std::int64_t ends = 0;
  double gain = 0;  // in tokens
};

using PieceRun = std::span<const PieceId>;

// Lines up two runs of pieces. Where they differ, it goes on from the next piece that both have.
class Aligner {
 public:
  explicit Aligner(const PieceTable& table) : table_(table), places_(table.size(), kNowhere) {}

  // `ruler` has measured the row of `own`.
  std::vector<Divergence> Align(PieceRun own, PieceRun other, const RowRuler& ruler) {
    std::vector<Divergence> found;
    bool is_indexed = false;
    for (std::size_t i = 0, j = 0;;) {
      while (i < own.size() && j < other.size() && own[i] == other[j]) ++i, ++j;
      const bool differs = i < own.size() && j < other.size();
      const std::int64_t at =
          ruler.StartOf(i) + (differs ? Common(CommonStart, own[i], other[j]) : 0);
      if (!found.empty()) found.back().ends = at;
      if (!differs) break;
      if (!std::exchange(is_indexed, true)) Index(other);
      if (const std::size_t tools = ReorderedTools(own.subspan(i), other.subspan(j)); tools > 0) {
        found.push_back({.cause = BreakCause::kToolOrder, .at = at, .resumes = at});
        i += tools;
        j += tools;
        continue;
      }
      const auto [own_end, other_end] = NextInBoth(own, i, j, other.size());
      const std::int64_t tail = own_end > i && other_end > j
                                    ? Common(CommonEnd, own[own_end - 1], other[other_end - 1])
                                    : 0;
      found.push_back(
          {.cause = CauseOf(own.subspan(i, own_end - i), other.subspan(j, other_end - j)),
           .at = at,
           .resumes = std::max(at, ruler.StartOf(own_end) - tail)});
      i = own_end;
      j = other_end;
    }
    for (const PieceId id : is_indexed ? other : PieceRun()) places_[id] = kNowhere;
    return found;
  }

 private:
  static constexpr std::int32_t kNowhere = -1;

  std::int64_t Common(const auto& measure, PieceId a, PieceId b) const {
    return static_cast<std::int64_t>(measure(table_[a], table_[b]));
  }

  void Index(PieceRun other) {
    later_.resize(other.size());
    for (auto place = static_cast<std::int32_t>(other.size()); place-- > 0;) {
      later_[place] = std::exchange(places_[other[place]], place);
    }
  }

  std::pair<std::size_t, std::size_t> NextInBoth(PieceRun own, std::size_t i, std::size_t j,
                                                 std::size_t other_size) {
    for (; i < own.size(); ++i) {
      std::int32_t& place = places_[own[i]];
      while (place != kNowhere && std::cmp_less(place, j)) place = later_[place];
      if (place != kNowhere) return {i, place};
    }
    return {i, other_size};
  }

  // The pieces of tools that both open with, if those are the same in another order.
  std::size_t ReorderedTools(PieceRun own, PieceRun other) const {
    const auto sorted_tools = [this](PieceRun run) {
      const auto is_tool = [this](PieceId id) { return table_[id].kind == PieceKind::kTools; };
      std::vector<PieceId> tools(run.begin(), std::ranges::find_if_not(run, is_tool));
      std::ranges::sort(tools);
      return tools;
    };
    const std::vector<PieceId> tools = sorted_tools(own);
    return tools == sorted_tools(other) ? tools.size() : 0;
  }

  BreakCause CauseOf(PieceRun added, PieceRun removed) const {
    const auto kind_of = [this](PieceId id) { return table_[id].kind; };
    if (!added.empty() || removed.empty()) return BreakCause::kEdit;
    if (std::ranges::count(removed, PieceKind::kHeader, kind_of) > 0) {
      return BreakCause::kMessagesDropped;
    }
    return kind_of(removed.front()) == PieceKind::kReasoning ? BreakCause::kReasoningDropped
                                                             : BreakCause::kEdit;
  }

  const PieceTable& table_;
  std::vector<std::int32_t> places_;  // by piece: where it next stands in the other run
  std::vector<std::int32_t> later_;   // by place in that run: where the same piece stands again
};

// The breaks of one kind in one part of the prompts.
struct BreakGroup {
  std::string Where() const {
    switch (cause) {
      case BreakCause::kToolOrder:
        return "tools: the same definitions come in another order";
      case BreakCause::kReasoningDropped:
        return "assistant message: its reasoning is dropped from the history";
      case BreakCause::kMessagesDropped:
        return "history: earlier messages are dropped";
      case BreakCause::kEdit:
        break;
    }
    return absl::StrFormat("%s, from byte %d: %s", part, first_byte,
                           2 * with_digits > breaks ? "a number changes, as in a timestamp or an id"
                                                    : "the text changes");
  }

  BreakCause cause = BreakCause::kEdit;
  std::string part;
  std::int64_t first_byte = kNever;  // within the part
  std::int64_t breaks = 0;
  std::int64_t with_digits = 0;
  std::string example;
};

class BreakFinder {
 public:
  BreakFinder(const TextLog& log, const TokenScale& scale, BreakOptions options, Trace& trace)
      : log_(log),
        options_(options),
        trace_(trace),
        ruler_(log, scale),
        aligner_(log.table()),
        last_rows_(log.table().size(), -1) {}

  void Visit(const TextMatch& match) {
    const TextRow& row = log_.rows()[match.row];
    ruler_.Measure(row);
    prompt_bytes_ = ruler_.end() - row.reply_bytes;
    prompt_ = log_.PiecesOf(row).first(ruler_.PlaceAt(prompt_bytes_ - 1) + 1);
    tokens_per_guess_ =
        trace_.requests[row.request].prompt / std::max(1.0, ruler_.TokensAt(prompt_bytes_));
    std::vector<Divergence> best;
    double best_gain = kLeastGain;
    for (const std::int32_t other : Candidates(match)) {
      const PieceRun pieces = log_.PiecesOf(log_.rows()[other]);
      if (pieces.front() != prompt_.front()) continue;  // another model, or another salt
      std::vector<Divergence> found = aligner_.Align(prompt_, Reusable(log_.rows()[other]), ruler_);
      if (const double gain = KeepWorthwhile(found, match.bytes); gain > best_gain) {
        best_gain = gain;
        best = std::move(found);
      }
    }
    Record(row.request, best);
    for (const PieceId id : Reusable(row)) last_rows_[id] = match.row;
  }

  void Finish() {
    std::ranges::stable_sort(trace_.log.breaks, {}, &PrefixBreak::request);
    for (const BreakGroup& group : groups_) {
      trace_.log.break_places.push_back({group.Where(), group.example});
    }
  }

 private:
  PieceRun Reusable(const TextRow& row) const {
    PieceRun pieces = log_.PiecesOf(row);
    for (std::int64_t left = options_.reuse_outputs ? 0 : row.reply_bytes;
         left >= log_.table()[pieces.back()].size; pieces = pieces.first(pieces.size() - 1)) {
      left -= log_.table()[pieces.back()].size;
    }
    return pieces;
  }

  // The row that shares most already; and among the pieces past that, the last row to have had the
  // furthest one, and the last to have had the longest run of them.
  std::vector<std::int32_t> Candidates(const TextMatch& match) const {
    constexpr std::size_t kShortestTelling = 24;
    std::int32_t furthest = -1;
    std::int32_t longest = -1;
    std::size_t run = 0;
    std::size_t longest_run = 0;
    for (const PieceId id :
         prompt_.subspan(std::min(ruler_.PlaceAt(match.bytes), prompt_.size()))) {
      if (last_rows_[id] < 0 || log_.table()[id].size < kShortestTelling) continue;
      run = (std::exchange(furthest, last_rows_[id]) == last_rows_[id] ? run : 0) + 1;
      if (run <= longest_run) continue;
      longest_run = run;
      longest = furthest;
    }
    std::vector<std::int32_t> rows;
    for (const std::int32_t row : {furthest, longest, match.source}) {
      if (row >= 0 && std::ranges::count(rows, row) == 0) rows.push_back(row);
    }
    return rows;
  }

  // Keeps the breaks up to where what is alike most outweighs what differs, and returns by how
  // much.
  double KeepWorthwhile(std::vector<Divergence>& found, std::int64_t hit_bytes) const {
    const auto tokens_at = [&](std::int64_t byte) {
      return tokens_per_guess_ *
             ruler_.TokensAt(std::min(std::max(byte, hit_bytes), prompt_bytes_));
    };
    double net = 0;
    double best = 0;
    std::size_t kept = 0;
    for (std::size_t k = 0; k < found.size(); ++k) {
      found[k].gain = tokens_at(found[k].ends) - tokens_at(found[k].resumes);
      net += found[k].gain - (tokens_at(found[k].resumes) - tokens_at(found[k].at));
      if (net <= best) continue;
      best = net;
      kept = k + 1;
    }
    found.resize(kept);
    return best;
  }

  void Record(RequestId request, const std::vector<Divergence>& found) {
    std::map<std::int32_t, double> losses;
    for (const Divergence& divergence : found) {
      if (divergence.gain >= kLeastGain) losses[GroupOf(divergence)] += divergence.gain;
    }
    for (const auto& [group, tokens] : losses) {
      trace_.log.breaks.push_back({request, group, static_cast<std::int32_t>(std::lround(tokens))});
    }
  }

  std::int32_t GroupOf(const Divergence& divergence) {
    constexpr std::int64_t kLongestNumber = 64;
    constexpr std::int64_t kContext = 40;
    auto [part, start] = PartAt(divergence.at);
    if (divergence.cause != BreakCause::kEdit) part.clear();
    auto group = std::ranges::find_if(groups_, [&, &name = part](const BreakGroup& known) {
      return known.cause == divergence.cause && known.part == name;
    });
    if (group == groups_.end()) {
      group = groups_.insert(group, {.cause = divergence.cause, .part = part});
      if (options_.show_text)
        group->example = TextOf(divergence.at - kContext, divergence.at + kContext);
    }
    group->first_byte = std::min(group->first_byte, divergence.at - start);
    ++group->breaks;
    if (divergence.resumes - divergence.at <= kLongestNumber &&
        std::ranges::any_of(TextOf(divergence.at, divergence.resumes), absl::ascii_isdigit)) {
      ++group->with_digits;
    }
    return static_cast<std::int32_t>(group - groups_.begin());
  }

  // The name of the part of the prompt that a byte is in, and where that part starts. A byte of a
  // header counts for the part before it, which is where the two prompts parted.
  std::pair<std::string, std::int64_t> PartAt(std::int64_t byte) const {
    const auto piece_at = [this](std::size_t place) { return log_.table()[prompt_[place]]; };
    std::size_t place = std::min(ruler_.PlaceAt(byte), prompt_.size() - 1);
    if (place > 1 && piece_at(place).kind == PieceKind::kHeader) --place;
    const bool in_tools = piece_at(place).kind == PieceKind::kTools;
    const auto is_inside = [&](PieceKind kind) {
      return in_tools ? kind == PieceKind::kTools : kind > PieceKind::kHeader;
    };
    while (is_inside(piece_at(place).kind)) --place;
    const std::int64_t start = std::min(byte, ruler_.StartOf(place + 1));
    const std::string_view role = piece_at(place).text();
    if (in_tools) return {"tools", start};
    if (piece_at(place).kind == PieceKind::kStart) return {"prompt", start};
    if (role == RoleName(Role::kSystem)) return {"system prompt", start};
    return {std::string(role) + (role == RoleName(Role::kTool) ? " result" : " message"), start};
  }

  std::string TextOf(std::int64_t from, std::int64_t to) const {
    std::string text;
    for (std::size_t place = ruler_.PlaceAt(std::max<std::int64_t>(from, 0));
         place < prompt_.size() && ruler_.StartOf(place) < to; ++place) {
      const Piece& piece = log_.table()[prompt_[place]];
      const std::int64_t start = ruler_.StartOf(place);
      const std::int64_t skipped = std::max<std::int64_t>(from - start, 0);
      text += piece.is_text() ? piece.text().substr(skipped, to - start - skipped) : " ";
    }
    return text;
  }

  const TextLog& log_;
  BreakOptions options_;
  Trace& trace_;
  RowRuler ruler_;
  Aligner aligner_;
  std::vector<std::int32_t> last_rows_;  // by piece: the last row to have had it
  std::vector<BreakGroup> groups_;

  // Of the row being visited.
  PieceRun prompt_;
  std::int64_t prompt_bytes_ = 0;
  double tokens_per_guess_ = 1;
};

}  // namespace

void FindPrefixBreaks(const TextLog& log, const TokenScale& scale,
                      std::span<const TextMatch> matches, BreakOptions options, Trace& trace) {
  BreakFinder finder(log, scale, options, trace);
  for (const TextMatch& match : matches) finder.Visit(match);
  finder.Finish();
  trace.log.has_text = true;
}

}  // namespace kvsim::internal
