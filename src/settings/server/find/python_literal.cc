#include "settings/server/find/python_literal.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>

#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"
#include "settings/server/server.h"

namespace kvsim::internal {
namespace {

class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : left_(text) {}

  Json Value(int depth = 0) {
    constexpr int kDeepest = 32;
    if (depth > kDeepest) Fail("the log's settings nest over %d deep", kDeepest);
    left_ = Trimmed(left_);
    if (left_.starts_with('\'') || left_.starts_with('"')) return Quoted();
    if (left_.starts_with('<')) return Described();
    const std::string word(Trimmed(Take(left_.find_first_of(",=:()[]{}"))));
    if (left_.starts_with('(') || left_.starts_with('[') || left_.starts_with('{')) {
      Take(1);
      return Items(depth, /*is_open=*/false);
    }
    if (word == "None") return {};
    if (word == "True" || word == "False") return word == "True";
    return ParseReal(word) && Json::accept(word) ? Json::parse(word) : Json(word);
  }

  // An object if the items have keys, and else a list. If `is_open`, no bracket need close it.
  Json Items(int depth, bool is_open) {
    constexpr std::size_t kMostKeys = 2000;
    Json object = Json::object();
    Json list = Json::array();
    while (!(left_ = Trimmed(left_)).empty() && !Contains(")]}", left_[0])) {
      Json item = Value(depth + 1);
      left_ = Trimmed(left_);
      if (left_.starts_with('=') || left_.starts_with(':')) {
        Take(1);
        object[ValueText(item)] = Value(depth + 1);
      } else {
        list.push_back(std::move(item));
      }
      if (object.size() > kMostKeys) Fail("the log lists over %d settings", kMostKeys);
      if (!left_.empty() && !Contains(")]}", left_[0])) Take(1);
    }
    if (Take(1).empty() && !is_open) Fail("the log's line of settings is cut short");
    return list.empty() || !object.empty() ? object : list;
  }

 private:
  std::string_view Take(std::size_t size) {
    const std::string_view taken = left_.substr(0, size);
    left_.remove_prefix(taken.size());
    return taken;
  }

  std::string Quoted() {
    const std::string_view quote = Take(1);
    std::string text;
    for (std::string_view c = Take(1); !c.empty() && c != quote; c = Take(1)) {
      text += c == "\\" ? Take(1) : c;
    }
    return text;
  }

  // <Backend.FLASH_ATTN: 1> is FLASH_ATTN.
  std::string Described() {
    std::string_view text = Take(left_.find('>')).substr(1);
    Take(1);
    text = text.substr(0, text.find(':'));
    return std::string(text.substr(text.rfind('.') + 1));
  }

  std::string_view left_;
};

}  // namespace

Json ParsePythonLiteral(std::string_view text) { return LiteralReader(text).Value(); }

Json ParsePythonKeywords(std::string_view text) {
  return LiteralReader(text).Items(0, /*is_open=*/true);
}

}  // namespace kvsim::internal
