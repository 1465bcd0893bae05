#include "trace/text/chat_parser.h"

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "base/text.h"
#include "trace/input/json_extent.h"

namespace kvsim::internal {
namespace {

using Element = simdjson::dom::element;
using PartKind = MessagePart::Kind;

// What a key of a message holds. From kReasoning on, they are in the order that templates render.
enum class ChatKey : std::uint8_t {
  kRole,
  kType,
  kName,
  kCallId,
  kItemId,
  kIndex,
  kArguments,
  kWhole,  // in a response or a request, the one member that has the messages
  kReasoning,
  kContent,
  kCalls,
};

// OpenInference writes "message.role" for a role.
std::optional<ChatKey> ChatKeyNamed(std::string_view name) {
  static const auto keys = [] {
    absl::flat_hash_map<std::string_view, ChatKey> all;
    const auto add = [&all](ChatKey key, std::string_view names) {
      for (const std::string_view each : SplitAt(' ', names)) all[each] = key;
    };
    add(ChatKey::kRole, "role");
    add(ChatKey::kType, "type");
    add(ChatKey::kName, "name toolName");
    add(ChatKey::kCallId, "call_id tool_call_id tool_use_id toolCallId");
    add(ChatKey::kItemId, "id");
    add(ChatKey::kIndex, "index");
    add(ChatKey::kArguments, "arguments args input partial_json");
    add(ChatKey::kWhole, "choices messages output response result");
    add(ChatKey::kReasoning, "reasoning reasoning_content thinking");
    add(ChatKey::kContent,
        "content contents parts text summary message message_content delta kwargs");
    add(ChatKey::kCalls, "tool_calls toolCalls tool_call function function_call");
    return all;
  }();
  const auto found = keys.find(name.substr(name.rfind('.') + 1));
  return found == keys.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Role> RoleNamed(std::string_view name) {
  if (name == "user" || name == "human") return Role::kUser;
  if (name == "assistant" || name == "ai" || name == "model") return Role::kAssistant;
  if (name == "system" || name == "developer") return Role::kSystem;
  if (name == "tool") return Role::kTool;
  return std::nullopt;
}

bool HasAnyWord(std::string_view type, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [type](std::string_view word) { return Contains(type, word); });
}

// The data or the address of an image.
std::string_view LongestString(Element value) {
  std::string_view longest;
  const auto see = [&longest](Element inner) {
    const std::string_view text = LongestString(inner);
    if (text.size() > longest.size()) longest = text;
  };
  if (value.is_string()) return value.get_string().value_unsafe();
  if (value.is_array()) {
    for (const Element item : simdjson::dom::array(value)) see(item);
  } else if (value.is_object()) {
    for (const auto member : simdjson::dom::object(value)) see(member.value);
  }
  return longest;
}

// The members of a message, or of a part of one, that are not null.
class ChatObject {
 public:
  explicit ChatObject(simdjson::dom::object object) {
    for (const auto [name, value] : object) {
      const std::optional<ChatKey> key = value.is_null() ? std::nullopt : ChatKeyNamed(name);
      if (key) members_.emplace_back(*key, value);
    }
  }

  std::optional<Element> Find(ChatKey key) const {
    const auto* const found = std::ranges::find(members_, key, &Member::first);
    return found == members_.end() ? std::nullopt : std::optional(found->second);
  }
  std::string_view Text(ChatKey key) const {
    const std::optional<Element> value = Find(key);
    return value && value->is_string() ? value->get_string().value_unsafe() : "";
  }
  void ForEach(ChatKey key, const auto& see) const {
    for (const Member& member : members_) {
      if (member.first == key) see(member.second);
    }
  }

 private:
  using Member = std::pair<ChatKey, Element>;

  absl::InlinedVector<Member, 8> members_;
};

// Appends the parts of JSON messages to a prompt or a reply.
class MessageWalk {
 public:
  MessageWalk(std::vector<MessagePart>& parts, std::deque<std::string>& made, bool is_reply)
      : parts_(parts), made_(made), is_reply_(is_reply) {}

  // `role` is that of JSON which names none, and `plain_role` that of text which is not JSON.
  void Read(std::string_view text, simdjson::dom::parser& parser, Role role, Role plain_role) {
    if (text.empty()) return;
    const bool may_be_json = text.front() == '[' || text.front() == '{' || text.front() == '"';
    Element root;
    if (may_be_json && parser.parse(text.data(), text.size()).get(root) == simdjson::SUCCESS) {
      ReadValue(root, {.role = root.is_string() ? plain_role : role});
    } else {
      AddText({.role = plain_role, .text = text});
    }
  }

 private:
  // `part` has what the objects around `value` have said of it.
  void ReadValue(Element value, MessagePart part) {
    if (value.is_string()) {
      part.text = value.get_string().value_unsafe();
      AddText(part);
    } else if (value.is_array()) {
      for (const Element item : simdjson::dom::array(value)) ReadValue(item, part);
    } else if (value.is_object()) {
      const std::size_t before = added_;
      ReadObject(value, part);
      // Data of the application's own, as a tool may return.
      if (added_ == before && !is_reply_ && simdjson::dom::object(value).size() > 0) {
        part.text = AsText(value);
        Add(part);
      }
    }
  }

  void ReadObject(Element value, MessagePart part) {
    const ChatObject object{simdjson::dom::object(value)};
    const std::string_view type = object.Text(ChatKey::kType);
    if (IsRepeat(object, type)) return;
    if (const std::string_view id = object.Text(ChatKey::kCallId); !id.empty()) part.call_id = id;
    if (!type.empty() && type != "text" && ReadTyped(value, object, type, part)) return;
    if (const std::optional<Element> whole = object.Find(ChatKey::kWhole)) {
      ReadValue(*whole, part);
      return;
    }
    const std::optional<Role> role = RoleNamed(object.Text(ChatKey::kRole));
    if (role || RoleNamed(type)) Open(role ? role : RoleNamed(type), part);
    if (part.role != Role::kTool && part.call_id.empty())
      part.call_id = object.Text(ChatKey::kItemId);
    object.ForEach(ChatKey::kReasoning, [&](Element inner) {
      ReadValue(inner, {.role = Role::kAssistant, .kind = PartKind::kReasoning});
    });
    object.ForEach(ChatKey::kContent, [&](Element inner) { ReadValue(inner, part); });
    object.ForEach(ChatKey::kCalls, [&](Element inner) { ReadValue(inner, part); });
    const std::optional<Element> arguments = object.Find(ChatKey::kArguments);
    if (arguments && part.role != Role::kTool) {
      Add({.role = Role::kAssistant,
           .kind = PartKind::kToolCall,
           .text = AsText(*arguments),
           .name = object.Text(ChatKey::kName),
           .call_id = part.call_id});
    }
  }

  // A reply's further choices, and the events that the last of a responses stream holds again.
  bool IsRepeat(const ChatObject& object, std::string_view type) const {
    if (!is_reply_) return false;
    if (type.starts_with("response.")) return type != "response.completed";
    const std::optional<Element> index = object.Find(ChatKey::kIndex);
    return index && index->is_uint64() && index->get_uint64().value_unsafe() > 0 && type.empty() &&
           object.Find(ChatKey::kContent);
  }

  // Reads the parts whose type decides what they are. Returns false for others.
  bool ReadTyped(Element value, const ChatObject& object, std::string_view type, MessagePart part) {
    if (HasAnyWord(type, {"tool_result", "tool-result", "call_output", "call_response"})) {
      if (part.call_id.empty()) part.call_id = object.Text(ChatKey::kItemId);
      Open(Role::kTool, part);
      object.ForEach(ChatKey::kContent, [&](Element inner) { ReadValue(inner, part); });
      object.ForEach(ChatKey::kWhole, [&](Element inner) {
        part.text = AsText(inner);
        Add(part);
      });
    } else if (HasAnyWord(type, {"reasoning", "thinking"})) {
      part = {.role = Role::kAssistant, .kind = PartKind::kReasoning};
      Add(part);
      object.ForEach(ChatKey::kReasoning, [&](Element inner) { ReadValue(inner, part); });
      object.ForEach(ChatKey::kContent, [&](Element inner) { ReadValue(inner, part); });
    } else if (HasAnyWord(type, {"image", "audio", "video", "file", "document", "blob", "uri"})) {
      Add({.role = part.role, .kind = PartKind::kMedia, .text = LongestString(value)});
    } else {
      return false;
    }
    return true;
  }

  // Starts a message, which may stay empty.
  void Open(std::optional<Role> role, MessagePart& part) {
    part.role = role.value_or(part.role);
    Add({.role = part.role, .opens_message = true, .call_id = part.call_id});
  }

  // A server without a reasoning parser leaves the reasoning in the text.
  void AddText(MessagePart part) {
    constexpr std::string_view kOpen = "<think>";
    constexpr std::string_view kClose = "</think>";
    if (part.role == Role::kAssistant && part.text.starts_with(kOpen)) {
      if (const std::size_t end = part.text.find(kClose); end != std::string_view::npos) {
        Add({.role = part.role,
             .kind = PartKind::kReasoning,
             .text = part.text.substr(kOpen.size(), end - kOpen.size())});
        part.text = Trimmed(part.text.substr(end + kClose.size()));
      }
    }
    if (!part.text.empty()) Add(part);
  }

  // The responses API gives one turn of the assistant as several items, and Anthropic's puts a
  // tool's message inside an otherwise empty one of the user.
  void Add(MessagePart part) {
    ++added_;
    if (!parts_.empty() && parts_.back().role == Role::kUser && part.role == Role::kTool &&
        parts_.back().text.empty()) {
      parts_.pop_back();
    }
    const bool same_role = !parts_.empty() && parts_.back().role == part.role;
    if (part.opens_message && same_role && part.role == Role::kAssistant) return;
    part.opens_message |= !same_role;
    parts_.push_back(part);
  }

  std::string_view AsText(Element value) {
    if (value.is_string()) return value.get_string().value_unsafe();
    return made_.emplace_back(simdjson::minify(value));
  }

  std::vector<MessagePart>& parts_;
  std::deque<std::string>& made_;
  bool is_reply_;
  std::size_t added_ = 0;
};

// Such as "redacted-by-litellm" or "__REDACTED__". Equal masks are not equal text.
bool IsMask(const MessagePart& part) {
  constexpr std::size_t kLongest = 40;
  return part.kind == PartKind::kText && part.text.size() <= kLongest &&
         !Contains(part.text, ' ') &&
         HasAnyWord(part.text, {"redacted", "REDACTED", "MASKED", "***"});
}

bool SaysNothing(const MessagePart& part) {
  return part.kind == PartKind::kText && part.text.empty();
}

}  // namespace

const Conversation* ChatParser::Parse(const LoggedText& logged) {
  std::vector<MessagePart>& prompt = conversation_.prompt;
  std::vector<MessagePart>& reply = conversation_.reply;
  prompt.clear();
  reply.clear();
  made_.clear();
  MessageWalk walk(prompt, made_, /*is_reply=*/false);
  walk.Read(logged.system, system_parser_, Role::kSystem, Role::kSystem);
  const std::size_t system_parts = prompt.size();
  const Role unnamed = logged.is_completion && prompt.empty() ? Role::kNone : Role::kUser;
  walk.Read(logged.messages, messages_parser_, unnamed, unnamed);
  if (prompt.size() == system_parts || std::ranges::any_of(prompt, IsMask) ||
      std::ranges::all_of(prompt, SaysNothing)) {
    return nullptr;
  }
  ReadTools(logged.tools);

  MessageWalk(reply, made_, /*is_reply=*/true)
      .Read(logged.reply, reply_parser_, Role::kAssistant, Role::kAssistant);
  std::erase_if(reply, SaysNothing);
  if (std::ranges::any_of(reply, IsMask)) reply.clear();
  if (logged.has_reasoning &&
      std::ranges::count(reply, PartKind::kReasoning, &MessagePart::kind) == 0) {
    reply.insert(reply.begin(), {.role = Role::kAssistant, .kind = PartKind::kReasoning});
  }
  return &conversation_;
}

void ChatParser::ReadTools(std::string_view json) {
  conversation_.tools.clear();
  if (!json.starts_with('[')) return;
  for (std::string_view rest = json.substr(1);;) {
    const std::optional<std::string_view> tool = NextJsonItem(rest);
    if (!tool || tool->empty()) return;
    conversation_.tools.push_back(*tool);
  }
}

}  // namespace kvsim::internal
