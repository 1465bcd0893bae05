// The prompts and replies of a log, each as the run of pieces that a chat template would make of
// it:
//
//   start | system header, text | tools | header, message | ... | assistant header | reply
//
// It takes memory for the distinct text, and 4 bytes for each piece of each row.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/chat.h"
#include "kvsim/units.h"
#include "trace/text/conversation.h"
#include "trace/text/pieces.h"

namespace kvsim::internal {

struct TextRow {
  RequestId request = 0;
  bool has_prompt_count = true;  // if not, the request's length is yet to be found
  bool has_output_count = true;
  // The responses API sends only what is new, and names the response that it follows.
  std::optional<std::uint64_t> response;
  std::optional<std::uint64_t> previous_response;

  // Set by TextLog.
  bool is_whole = true;  // the log has all the text of its prompt
  std::size_t first = 0;
  std::size_t count = 0;
  std::size_t preamble = 0;  // the pieces before the first message after the tools
  std::int64_t reply_bytes = 0;
};

class TextLog {
 public:
  // Rows share nothing unless their `scope` is the same. A long text that has `elision` in it lacks
  // as many characters as the number after that says.
  void Add(TextRow row, const Conversation& conversation, std::string_view scope,
           std::string_view elision);

  // Gives each row the history of the response that it follows. Call it once, after all are added.
  void JoinResponses();
  // Takes pieces out of the prompts. `is_dropped` is also told whether a user's message follows.
  template <typename IsDropped>
  void DropFromPrompts(const IsDropped& is_dropped);

  const std::vector<TextRow>& rows() const { return rows_; }
  const PieceTable& table() const { return table_; }
  std::span<const PieceId> PiecesOf(const TextRow& row) const {
    return std::span(pieces_).subspan(row.first, row.count);
  }
  // Calls `see` for each piece of the prompt, from the last: with its place, the piece, its bytes
  // that are in the prompt, and whether a user's message follows. A completion's prompt may end
  // inside a piece.
  template <typename See>
  void ForEachInPrompt(const TextRow& row, const See& see) const;

  Chat ChatOf(const TextRow& row) const;

 private:
  void AddParts(std::span<const MessagePart> parts, bool is_reply, TextRow& row);
  void AddText(PieceKind kind, std::string_view text, TextRow& row);
  void AddLabel(PieceKind kind, std::string_view name, std::string_view id);
  void AddHeader(Role role);
  void Join(TextRow& row, const TextRow* previous);

  PieceTable table_;
  std::vector<PieceId> pieces_;
  std::vector<TextRow> rows_;                      // in the order of their requests
  std::array<std::optional<PieceId>, 4> headers_;  // by role
  std::string_view elision_;
  std::string joined_;
};

template <typename See>
void TextLog::ForEachInPrompt(const TextRow& row, const See& see) const {
  const std::span<const PieceId> ids = PiecesOf(row);
  const std::optional<PieceId> user = headers_[static_cast<std::size_t>(Role::kUser)];
  std::int64_t reply = row.reply_bytes;
  bool before_user = false;
  for (std::size_t place = ids.size(); place-- > 0;) {
    const std::int64_t size = table_[ids[place]].size;
    if (size > reply) see(place, table_[ids[place]], size - reply, before_user);
    reply = std::max<std::int64_t>(0, reply - size);
    before_user |= ids[place] == user;
  }
}

template <typename IsDropped>
void TextLog::DropFromPrompts(const IsDropped& is_dropped) {
  for (TextRow& row : rows_) {
    const std::span<PieceId> ids = std::span(pieces_).subspan(row.first, row.count);
    ForEachInPrompt(row,
                    [&](std::size_t place, const Piece& piece, std::int64_t, bool before_user) {
                      if (is_dropped(piece.kind, before_user)) ids[place] = -1;
                    });
    row.count -= std::ranges::remove(ids, -1).size();
  }
}

}  // namespace kvsim::internal
