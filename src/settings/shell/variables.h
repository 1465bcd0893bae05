#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kvsim/units.h"

namespace kvsim::internal {

using Words = std::vector<std::string>;

// The variables that a text has assigned. An array has several words, and any other value one.
class ShellVariables {
 public:
  void Set(const std::string& name, Words value) { values_[name] = std::move(value); }
  // Null if it is unset. Throws Error once the expansions come to more than any real script's.
  const Words* Peek(std::string_view name);
  // The same, where the text asks for the value. Its name is then among `used`, as "@" if it is an
  // argument's number.
  const Words* Expand(std::string_view name);
  const std::set<std::string, std::less<>>& used() const { return used_; }

  // Those of the script, or of the function that is running: "$@", and "$1" and so on.
  const Words& arguments() const { return values_.find("@")->second; }
  void SetArguments(Words arguments) { Set("@", std::move(arguments)); }
  // These make a value unknown. The blank tells it from what an unset variable gives.
  void Forget(const std::string& name) { Set(name, {" ${" + name + "}"}); }
  void ForgetArguments() { SetArguments({" ${1}"}); }
  void Unset(const std::string& name) { values_.erase(name); }

  // Between these two, a function has its own arguments, and its own local variables.
  void BeginCall(Words arguments);
  void EndCall();
  void MakeLocal(const std::string& name);

 private:
  std::map<std::string, Words, std::less<>> values_ = {{"@", {}}};
  std::set<std::string, std::less<>> used_;
  std::vector<std::map<std::string, std::optional<Words>>> hidden_;  // by each call's locals
  Words argument_;  // the last that was expanded by its number
  Bytes expanded_ = 0;
};

}  // namespace kvsim::internal
