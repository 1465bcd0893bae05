#include "trace/numeric_row.h"

#include <bit>
#include <cstdint>
#include <cstring>
#include <vector>

#include "trace/digits.h"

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

  // Null if there is none.
  const JsonKey* TakeKey(JsonKey& keys) {
    if (*at_ != '"') return nullptr;
    const JsonKey* key = keys.InnerIfNext(++at_);
    if (key != nullptr) {
      at_ += key->name().size();
    } else {
      const char* const start = at_;
      while (*at_ > '"' && *at_ != '\\') ++at_;
      key = &keys.Inner({start, at_});
    }
    return Take('"') && Take(':') ? key : nullptr;
  }

  bool TakeNumber(std::uint64_t& number) {
    const Digits digits = ReadDigits(at_);
    if (digits.count != 1 && (digits.count == 0 || digits.count > kMostWholeDigits || *at_ == '0'))
      return false;
    number = digits.value;
    at_ += digits.count;
    return true;
  }

  bool TakeItems(std::vector<std::uint64_t>& list) {
    if (Take(']')) return true;
    while (true) {
      const char* const item = at_;
      std::uint64_t number = 0;
      if (!TakeNumber(number)) return false;
      list.push_back(std::uint64_t{number});
      const char* const last_digit = at_ - 1;
      if (!Take(',')) return Take(']');
      TakeSuccessors(item, last_digit, list);
    }
  }

 private:
  using Text16 = unsigned __int128;

  static Text16 Load(const char* text) {
    Text16 bytes = 0;
    std::memcpy(&bytes, text, sizeof(bytes));
    return bytes;
  }

  // Ids mostly count up. An item that is the last one's text with its last digit raised needs only
  // a comparison.
  void TakeSuccessors(const char* item, const char* last_digit, std::vector<std::uint64_t>& list) {
    const std::ptrdiff_t width = at_ - item;
    if (width >= 16 || std::endian::native != std::endian::little) return;
    const Text16 mask = (Text16{1} << 8 * width) - 1;
    const Text16 step = Text16{1} << 8 * (last_digit - item);
    Text16 expected = Load(item) & mask;
    std::uint64_t number = list.back();
    for (char digit = *last_digit; digit < '9'; ++digit) {
      expected += step;
      if ((Load(at_) & mask) != expected) return;
      list.push_back(std::uint64_t{++number});
      at_ += width;
    }
  }

  const char* at_;
};

}  // namespace

bool ReadNumericRow(std::string_view text, JsonKey& keys, Record& record) {
  NumericScanner scanner(text.data());
  if (!scanner.Take('{')) return false;
  do {
    const JsonKey* const key = scanner.TakeKey(keys);
    if (key == nullptr) return false;
    const Column* const column = key->column();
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
