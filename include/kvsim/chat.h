// A logged request as a tokenizer sees it, whichever API it was sent to.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace kvsim {

struct ToolCall {
  std::string name;
  std::string id;
  std::string arguments;  // JSON
};

struct ChatMessage {
  std::string role;  // system, user, assistant or tool; empty for a completion's plain text
  std::string content;
  std::string reasoning;
  std::vector<ToolCall> tool_calls;
  std::string tool_call_id;  // that a tool's message answers
};

struct Chat {
  std::vector<std::string> tools;  // the JSON of each, as logged
  std::vector<ChatMessage> messages;
  std::optional<ChatMessage> reply;  // if the log has all of it
};

struct ChatTokens {
  std::vector<std::uint64_t> prompt;  // through the chat template, up to where the reply starts
  std::vector<std::uint64_t> reply;
};

// May throw Error.
using Tokenizer = std::function<ChatTokens(const Chat&)>;

}  // namespace kvsim
