// Reads the messages of OpenAI's chat and responses APIs, of Anthropic's, and of the conventions
// that OpenTelemetry and OpenInference log them in. These differ more in nesting than in names, so
// one walk that goes by the names reads them all.
#pragma once

#include <simdjson.h>

#include <deque>
#include <string>
#include <string_view>

#include "trace/text/conversation.h"

namespace kvsim::internal {

// Each is JSON, or else plain text, or empty.
struct LoggedText {
  std::string_view system;
  std::string_view tools;
  std::string_view messages;
  bool is_completion = false;  // plain text in `messages` is the whole prompt, not a user's message
  std::string_view reply;
  bool has_reasoning = false;  // by the log's counts, whether or not the reply shows it
};

class ChatParser {
 public:
  // Valid until the next call, while the text lives. Null if there is no prompt, or if a mask
  // stands in for it.
  const Conversation* Parse(const LoggedText& logged);

 private:
  void ReadTools(std::string_view json);

  Conversation conversation_;
  simdjson::dom::parser system_parser_;
  simdjson::dom::parser messages_parser_;
  simdjson::dom::parser reply_parser_;
  std::deque<std::string> made_;  // text that the row does not hold as it is
};

}  // namespace kvsim::internal
