#include "trace/text/text_log.h"

#include <charconv>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/text.h"

namespace kvsim::internal {
namespace {

// Opens the piece that parts one tool, call or result from the next: mark, name, mark, id.
constexpr char kLabelMark = '\x1f';
// Stands for reasoning that the log does not show.
constexpr std::string_view kHiddenReasoning = "\x1f\x1f";
// Not quite 0, which would ask for a guess.
constexpr float kNoTokens = 1e-6F;

PieceKind PieceKindOf(const MessagePart& part) {
  switch (part.kind) {
    case MessagePart::Kind::kReasoning:
      return PieceKind::kReasoning;
    case MessagePart::Kind::kToolCall:
      return PieceKind::kToolCall;
    case MessagePart::Kind::kMedia:
      return PieceKind::kOpaque;
    case MessagePart::Kind::kText:
      break;
  }
  if (part.role == Role::kSystem) return PieceKind::kSystem;
  return part.role == Role::kTool ? PieceKind::kToolResult : PieceKind::kText;
}

// Whether `next` is more of the same text, as a block of a message or a chunk of a stream is.
bool CarriesOn(const MessagePart& part, const MessagePart& next) {
  return !next.opens_message && next.kind == part.kind && next.kind != MessagePart::Kind::kMedia &&
         next.name.empty();
}

void AppendTo(Chat& chat, const Piece& piece) {
  const std::string_view text = piece.text();
  if (piece.kind == PieceKind::kStart) return;
  if (piece.kind == PieceKind::kTools) {
    if (text.starts_with(kLabelMark)) {
      chat.tools.emplace_back();
    } else {
      chat.tools.back() += text;
    }
    return;
  }
  if (piece.kind == PieceKind::kHeader || chat.messages.empty()) chat.messages.emplace_back();
  ChatMessage& message = chat.messages.back();
  const std::size_t id = text.rfind(kLabelMark);
  const bool is_label = text.starts_with(kLabelMark) && id > 0;
  if (piece.kind == PieceKind::kHeader) {
    message.role = text;
  } else if (piece.kind == PieceKind::kToolCall) {
    if (is_label || message.tool_calls.empty()) message.tool_calls.emplace_back();
    ToolCall& call = message.tool_calls.back();
    if (is_label) call = {std::string(text.substr(1, id - 1)), std::string(text.substr(id + 1))};
    if (!is_label) call.arguments += text;
  } else if (piece.kind == PieceKind::kReasoning) {
    message.reasoning += text;
  } else if (piece.kind == PieceKind::kToolResult && is_label) {
    message.tool_call_id = text.substr(id + 1);
  } else {
    message.content += text;
  }
}

}  // namespace

void TextLog::Add(TextRow row, const Conversation& conversation, std::string_view scope,
                  std::string_view elision) {
  elision_ = elision;
  row.first = pieces_.size();
  pieces_.push_back(table_.Whole(PieceKind::kStart, scope, kNoTokens));
  const std::span<const MessagePart> prompt = conversation.prompt;
  if (prompt.front().role == Role::kNone) {
    // The next prompt may go on from the reply, so the two are cut as one text.
    joined_.clear();
    for (const MessagePart& part : prompt) joined_ += part.text;
    const std::size_t prompt_bytes = joined_.size();
    for (const MessagePart& part : conversation.reply) joined_ += part.text;
    row.reply_bytes = static_cast<std::int64_t>(joined_.size() - prompt_bytes);
    row.preamble = 1;
    table_.Cut(PieceKind::kText, joined_, pieces_);
  } else {
    const auto is_system = [](const MessagePart& part) { return part.role == Role::kSystem; };
    const std::size_t system = std::ranges::find_if_not(prompt, is_system) - prompt.begin();
    if (system == 0) pieces_.push_back(table_.Whole(PieceKind::kStart, "default system prompt"));
    AddParts(prompt.first(system), /*is_reply=*/false, row);
    for (const std::string_view tool : conversation.tools) {
      AddLabel(PieceKind::kTools, "", "");
      AddText(PieceKind::kTools, tool, row);
    }
    row.preamble = pieces_.size() - row.first;
    AddParts(prompt.subspan(system), /*is_reply=*/false, row);
    AddHeader(Role::kAssistant);
    const std::size_t reply = pieces_.size();
    AddParts(conversation.reply, /*is_reply=*/true, row);
    for (const PieceId id : std::span(pieces_).subspan(reply)) row.reply_bytes += table_[id].size;
  }
  row.count = pieces_.size() - row.first;
  rows_.push_back(row);
}

void TextLog::AddParts(std::span<const MessagePart> parts, bool is_reply, TextRow& row) {
  for (std::size_t next = 0; next < parts.size();) {
    const MessagePart& part = parts[next++];
    std::string_view text = part.text;
    for (; next < parts.size() && CarriesOn(part, parts[next]); ++next) {
      if (text.empty()) {
        text = parts[next].text;
        continue;
      }
      if (text.data() != joined_.data()) joined_ = text;
      if (!is_reply) joined_ += '\n';  // as vLLM joins the blocks of a message
      text = joined_ += parts[next].text;
    }
    const PieceKind kind = PieceKindOf(part);
    if (part.opens_message && !is_reply) AddHeader(part.role);
    if (kind == PieceKind::kToolCall || (kind == PieceKind::kToolResult && part.opens_message)) {
      AddLabel(kind, part.name, part.call_id);
    }
    if (kind == PieceKind::kOpaque) {
      pieces_.push_back(table_.Whole(kind, text.empty() ? "?" : text));
      row.is_whole = false;
    } else {
      AddText(kind, kind == PieceKind::kReasoning && text.empty() ? kHiddenReasoning : text, row);
    }
  }
}

void TextLog::AddText(PieceKind kind, std::string_view text, TextRow& row) {
  constexpr float kCharactersPerToken = 4;
  const std::size_t mark = elision_.empty() ? std::string_view::npos : text.find(elision_);
  if (mark == std::string_view::npos) {
    table_.Cut(kind, text, pieces_);
    return;
  }
  const std::size_t end = std::min(text.find(") ...", mark), text.size());
  std::uint32_t characters = 1;
  std::from_chars(text.data() + mark + elision_.size(), text.data() + text.size(), characters);
  table_.Cut(kind, text.substr(0, mark), pieces_);
  pieces_.push_back(table_.Whole(PieceKind::kElided, text.substr(mark, end - mark),
                                 static_cast<float>(characters) / kCharactersPerToken));
  table_.Cut(kind, text.substr(end), pieces_);
  row.is_whole = false;
}

void TextLog::AddLabel(PieceKind kind, std::string_view name, std::string_view id) {
  constexpr std::size_t kLongest = 120;
  constexpr float kFrameTokens = 4;
  std::string label(1, kLabelMark);
  label.append(name.substr(0, kLongest)).append(1, kLabelMark).append(id.substr(0, kLongest));
  pieces_.push_back(table_.Whole(kind, label, kFrameTokens + static_cast<float>(name.size()) / 4));
}

void TextLog::AddHeader(Role role) {
  if (role == Role::kNone) role = Role::kUser;
  std::optional<PieceId>& header = headers_[static_cast<std::size_t>(role)];
  if (!header) header = table_.Whole(PieceKind::kHeader, RoleName(role));
  pieces_.push_back(*header);
}

void TextLog::JoinResponses() {
  if (std::ranges::none_of(rows_,
                           [](const TextRow& row) { return row.previous_response.has_value(); })) {
    return;
  }
  absl::flat_hash_map<std::uint64_t, TextRow*> by_response;
  for (TextRow& row : rows_) {
    if (row.response) by_response[*row.response] = &row;
  }
  // Rows may be in any order, so each waits here for those that it follows.
  std::vector<std::pair<TextRow*, const TextRow*>> waiting;
  for (TextRow& last : rows_) {
    for (TextRow* row = &last; row != nullptr && row->previous_response;) {
      const auto found =
          by_response.find(std::exchange(row->previous_response, std::nullopt).value_or(0));
      TextRow* const previous = found == by_response.end() ? nullptr : found->second;
      waiting.emplace_back(std::exchange(row, previous), previous);
    }
    for (; !waiting.empty(); waiting.pop_back()) Join(*waiting.back().first, waiting.back().second);
  }
}

// Instructions and tools are sent anew each time, so the history goes after the row's own.
void TextLog::Join(TextRow& row, const TextRow* previous) {
  constexpr std::size_t kMostPieces = 500'000'000;
  const std::size_t first = pieces_.size();
  const auto copy = [this](std::size_t from, std::size_t to) {
    for (; from < to; ++from) pieces_.push_back(pieces_[from]);
  };
  if (first > kMostPieces)
    Fail("the histories that previous_response_id names are too long in all");
  copy(row.first, row.first + row.preamble);
  if (previous != nullptr) {
    copy(previous->first + previous->preamble, previous->first + previous->count);
  } else {
    pieces_.push_back(table_.Whole(PieceKind::kOpaque, absl::StrCat("history of ", row.request)));
  }
  copy(row.first + row.preamble, row.first + row.count);
  row.is_whole &= previous != nullptr && previous->is_whole && previous->reply_bytes > 0;
  row.first = first;
  row.count = pieces_.size() - first;
}

Chat TextLog::ChatOf(const TextRow& row) const {
  Chat chat;
  for (const PieceId id : PiecesOf(row)) AppendTo(chat, table_[id]);
  if (chat.messages.empty()) chat.messages.emplace_back();
  ChatMessage reply;
  if (ChatMessage& last = chat.messages.back(); last.role.empty()) {
    const std::size_t end = last.content.size() - row.reply_bytes;
    reply.content = last.content.substr(end);
    last.content.resize(end);
  } else {
    reply = std::move(last);
    chat.messages.pop_back();
  }
  if (row.reply_bytes > 0 && reply.reasoning != kHiddenReasoning) chat.reply = std::move(reply);
  for (ChatMessage& message : chat.messages) {
    if (message.reasoning == kHiddenReasoning) message.reasoning.clear();
  }
  return chat;
}

}  // namespace kvsim::internal
