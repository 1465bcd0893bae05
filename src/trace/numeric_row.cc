#include "trace/numeric_row.h"

#include <cstdint>
#include <cstring>
#include <vector>

namespace kvsim {
namespace {

// No step moves past a line ending or a zero, so none needs to know where the text ends.
class NumericScanner {
 public:
  explicit NumericScanner(const char* at) : at_(at) {}

  const char* at() const { return at_; }

  // Passes `mark`, and a space after it.
  bool Take(char mark) {
    if (*at_ != mark) return false;
    if (*++at_ == ' ') ++at_;
    return true;
  }

  bool TakeKey(std::string_view& key) {
    if (*at_ != '"') return false;
    const char* const start = ++at_;
    while (*at_ > '"' && *at_ != '\\') ++at_;
    key = {start, at_};
    return Take('"') && Take(':');
  }

  bool TakeNumber(std::uint64_t& number) {
    constexpr int kMostDigits = 18;
    const char* const start = at_;
    number = 0;
    for (unsigned digit = 0; (digit = static_cast<unsigned>(*at_ - '0')) < 10; ++at_) {
      number = number * 10 + digit;
    }
    return at_ - start == 1 || (at_ > start && at_ - start <= kMostDigits && *start != '0');
  }

  bool TakeItems(std::vector<std::uint64_t>& list) {
    if (Take(']')) return true;
    do {
      std::uint64_t number = 0;
      if (!TakeNumber(number)) return false;
      list.push_back(std::uint64_t{number});
    } while (Take(','));
    return Take(']');
  }

 private:
  const char* at_;
};

}  // namespace

bool ReadNumericRow(std::string_view text, JsonKey& keys, Record& record) {
  NumericScanner scanner(text.data());
  if (!scanner.Take('{')) return false;
  do {
    std::string_view key;
    if (!scanner.TakeKey(key)) return false;
    const Column* const column = keys.Inner(key).column();
    if (scanner.Take('[')) {
      if (column == nullptr || !scanner.TakeItems(record.SetList(*column))) return false;
    } else {
      std::uint64_t number = 0;
      if (!scanner.TakeNumber(number)) return false;
      if (column != nullptr) record.SetInteger(*column, static_cast<std::int64_t>(number));
    }
  } while (scanner.Take(','));
  return scanner.Take('}') && scanner.at() == text.data() + text.size();
}

}  // namespace kvsim
