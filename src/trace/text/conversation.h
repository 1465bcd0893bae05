// The text of one logged request, in one form for all APIs. It only views the row.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace kvsim::internal {

// kNone is a completion's text, which no template has yet to frame.
enum class Role : std::uint8_t { kSystem, kUser, kAssistant, kTool, kNone };

constexpr std::string_view RoleName(Role role) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"system", "user", "assistant", "tool", ""});
  return kNames[static_cast<std::size_t>(role)];
}

struct MessagePart {
  enum class Kind : std::uint8_t { kText, kReasoning, kToolCall, kMedia };

  Role role = Role::kUser;
  Kind kind = Kind::kText;
  bool opens_message = false;
  std::string_view text;     // a call's arguments; empty for reasoning that the log hides
  std::string_view name;     // of the tool that is called
  std::string_view call_id;  // of a call, or of the call that a tool's message answers
};

struct Conversation {
  std::vector<std::string_view> tools;  // the JSON of each
  std::vector<MessagePart> prompt;
  std::vector<MessagePart> reply;
};

}  // namespace kvsim::internal
