#include "python/reader_plugins.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "kvsim/error.h"
#include "python/bindings.h"
#include "study/trace/workload.h"

namespace kvsim::python {
namespace {

// Runs `work` with the GIL. Its exceptions are faults of the input, but for Ctrl-C and the like.
auto InPython(const auto& work) {
  const nb::gil_scoped_acquire gil;
  try {
    return work();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw Error(nb::str(error.value()).c_str());
  }
}

// What `function` of kvsim.readers returns for `argument`. It may be let go of without the GIL.
std::shared_ptr<nb::object> MadeByReaders(const char* function, const std::string& argument) {
  return InPython(
      [&] { return Share(nb::module_::import_("kvsim.readers").attr(function)(argument)); });
}

// A log's text need not be whole UTF-8.
nb::object LoggedString(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

nb::tuple MessageTuple(const ChatMessage& message) {
  nb::list calls;
  for (const auto& [name, id, arguments] : message.tool_calls) {
    calls.append(nb::make_tuple(LoggedString(name), LoggedString(id), LoggedString(arguments)));
  }
  return nb::make_tuple(message.role, LoggedString(message.content),
                        LoggedString(message.reasoning), calls, LoggedString(message.tool_call_id));
}

ChatTokens Tokenize(const nb::object& tokenizer, const Chat& chat) {
  nb::list messages;
  for (const ChatMessage& message : chat.messages) messages.append(MessageTuple(message));
  nb::list tools;
  for (const std::string& tool : chat.tools) tools.append(LoggedString(tool));
  const nb::object reply = chat.reply ? nb::object(MessageTuple(*chat.reply)) : nb::none();
  using Ids = std::vector<std::uint64_t>;
  auto [prompt, generated] = nb::cast<std::pair<Ids, Ids>>(tokenizer(messages, tools, reply));
  return {std::move(prompt), std::move(generated)};
}

}  // namespace

void InstallReaderPlugins() {
  internal::ReaderPlugins& plugins = internal::InstalledReaderPlugins();
  plugins.load_tokenizer = [](const std::string& name) -> Tokenizer {
    return [tokenizer = MadeByReaders("ChatTokenizer", name)](const Chat& chat) {
      return InPython([&] { return Tokenize(*tokenizer, chat); });
    };
  };
  plugins.open_parquet = [](const std::string& path) -> std::function<std::string()> {
    return [next = MadeByReaders("open_parquet", path)] {
      return InPython([&] {
        const auto chunk = nb::cast<nb::bytes>((*next)());
        return std::string(chunk.c_str(), chunk.size());
      });
    };
  };
}

}  // namespace kvsim::python
