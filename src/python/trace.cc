// Traces that are read once and used many times, also in other processes.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <concepts>
#include <cstring>
#include <tuple>
#include <type_traits>

#include "base/fail.h"
#include "base/names.h"
#include "kvsim/run.h"
#include "kvsim/version.h"
#include "python/bindings.h"
#include "python/interrupt.h"
#include "python/reader_plugins.h"
#include "settings/table.h"
#include "study/trace/workload.h"

namespace kvsim::python {
namespace {

// Every member, for pickling. One that is added to Trace and not here does not compile.
auto Members(auto& trace) {
  auto& [requests, chains, dependencies, log, files, format, block_size, has_times, clock,
         knows_sharing, sharing_source, skipped, tick, models, assumptions, warnings] = trace;
  auto& [date, utc_offset, ids, tenants, tenant_names, salts, cached_tokens, ttft, latency,
         has_text, breaks, break_places] = log;
  return std::tie(requests, chains, dependencies, date, utc_offset, ids.text, ids.ends,
                  tenants.values, tenant_names, salts.values, cached_tokens.values, ttft.values,
                  latency.values, has_text, breaks, break_places, files, format, block_size,
                  has_times, clock, knows_sharing, sharing_source, skipped, tick, models,
                  assumptions, warnings);
}

template <typename T>
nb::object Pack(const T& value) {
  return nb::cast(value);
}

template <typename T>
void Unpack(nb::handle packed, T& value) {
  value = nb::cast<T>(packed);
}

template <typename Row>
  requires std::is_trivially_copyable_v<Row>
nb::object Pack(const std::vector<Row>& rows) {
  return nb::bytes(rows.data(), rows.size() * sizeof(Row));
}

template <typename Row>
  requires std::is_trivially_copyable_v<Row>
void Unpack(nb::handle packed, std::vector<Row>& rows) {
  const auto bytes = nb::cast<nb::bytes>(packed);
  rows.resize(bytes.size() / sizeof(Row));
  if (!rows.empty()) std::memcpy(rows.data(), bytes.data(), rows.size() * sizeof(Row));
}

template <typename Choice>
  requires std::is_enum_v<Choice>
nb::object Pack(const Choice& choice) {
  return nb::cast(static_cast<int>(choice));
}

template <typename Choice>
  requires std::is_enum_v<Choice>
void Unpack(nb::handle packed, Choice& choice) {
  choice = static_cast<Choice>(nb::cast<int>(packed));
}

template <typename Row>
concept TwoMembers = std::same_as<Row, ModelCount> || std::same_as<Row, BreakPlace>;

template <TwoMembers Row>
nb::object Pack(const std::vector<Row>& rows) {
  nb::list packed;
  for (const auto& [first, second] : rows) packed.append(nb::make_tuple(first, second));
  return packed;
}

template <TwoMembers Row>
void Unpack(nb::handle packed, std::vector<Row>& rows) {
  for (const nb::handle row : packed) {
    auto& [first, second] = rows.emplace_back();
    Unpack(row[0], first);
    Unpack(row[1], second);
  }
}

nb::tuple StateOf(const Trace& trace) {
  return std::apply(
      [](const auto&... member) { return nb::make_tuple(std::string(Version()), Pack(member)...); },
      Members(trace));
}

void Restore(Trace& trace, const nb::tuple& state) {
  if (const auto version = nb::cast<std::string>(state[0]); version != Version()) {
    Fail(
        "this trace was pickled by kvsim %s, and this is %s; use one version on every machine, "
        "and `kvsim trace convert` to store a trace",
        version, Version());
  }
  Trace restored;
  std::size_t i = 1;
  std::apply([&](auto&... member) { (Unpack(state[i++], member), ...); }, Members(restored));
  new (&trace) Trace(std::move(restored));
}

}  // namespace

void BindTraces(nb::module_& module) {
  InstallReaderPlugins();
  nb::class_<Trace>(module, "Trace")
      .def_ro("files", &Trace::files)

      .def("__len__", [](const Trace& trace) { return trace.requests.size(); })
      .def("__getstate__", StateOf)
      .def("__setstate__", Restore);
  module.def("load_trace", [](const std::vector<std::string>& paths, const SettingTexts& texts) {
    return Interruptibly([&](const auto& poll) {
      return LoadTrace(paths, FromTexts(texts), [&](double /*share*/) { poll(); });
    });
  });
  module.def("parse_trace", [](const std::string& text, const SettingTexts& texts) {
    return Interruptibly([&](const auto& poll) {
      ReadOptions options = ReadOptionsOf(FromTexts(texts));
      options.progress = [&](double /*share*/) { poll(); };
      return ParseTrace(text, options, "<rows>");
    });
  });
  module.def("reading_settings", [] { return NamesIn(ReadingSettings().rows); });
}

}  // namespace kvsim::python
