#include "settings/server/read/fleet.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"
#include "settings/prefill.h"
#include "settings/rows.h"
#include "settings/server/read/translation.h"
#include "settings/server/secrets.h"
#include "settings/table.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

struct Routing {
  std::string_view names;  // that the real routers use
  std::string_view router;
  bool is_same = true;
};

constexpr Routing kRoutings[] = {
    {"round-robin round_robin roundrobin", "round-robin"},
    {"kv", "dynamo"},
    {"cache_aware", "sglang"},
    {"session", "session"},
    {"least-loaded power_of_two power-of-two LeastLoad", "least-loaded", false},
    {"prefixaware PrefixHash", "sglang", false},
    {"kvaware llm-d", "dynamo", false},
};

// The vLLM in each release of Dynamo's image, by its package's requirements. All have SGLang 0.5.
constexpr std::pair<std::string_view, std::string_view> kVllmInDynamo[] = {
    {"0.4", "0.10"}, {"0.5", "0.10"}, {"0.6", "0.10"}, {"0.7", "0.11"}, {"0.8", "0.12"},
    {"0.9", "0.14"}, {"1.0", "0.16"}, {"1.1", "0.19"}, {"1.2", "0.20"}, {"1.3", "0.23"},
    {"1.4", "0.26"}, {"1.5", "0.28"}, {"1.6", "0.31"}};

std::optional<std::string> ReleaseInDynamo(ServerKind kind, std::string_view tag) {
  for (const auto& [dynamo, vllm] : kVllmInDynamo) {
    if (!tag.starts_with(absl::StrFormat("%s.", dynamo))) continue;
    return std::string(kind == ServerKind::kVllm ? vllm : "0.5");
  }
  return std::nullopt;
}

// "0.33", from "vllm/vllm-openai:v0.33.1-cu129" or "vllm==0.33.1". Other images that hold an engine
// have versions of their own.
std::optional<std::string> ReleaseIn(const Server& server) {
  const std::string_view package = server.package;
  const std::size_t mark = package.substr(0, package.find('@')).find_last_of(":=");
  if (mark == std::string_view::npos) return std::nullopt;
  const std::string_view name = package.substr(0, mark);
  std::string_view tag = package.substr(mark + 1);
  if (IsOneOf(name, "*ai-dynamo/*-runtime")) return ReleaseInDynamo(server.kind, tag);
  if (server.kind == ServerKind::kVllm && Contains(tag, "vllm_")) {  // AMD's images
    tag.remove_prefix(tag.find("vllm_") + 5);
  } else if (!IsOneOf(name, server.kind == ServerKind::kVllm
                                ? "*vllm-openai* *vllm/vllm-* *.amazonaws.com/vllm "
                                  "*/deep-learning-containers/vllm vllm= vllm[[]*="
                                : "*lmsysorg/sglang* sglang= sglang[[]*=") ||
             Contains(name, "lmcache") || Contains(name, "router")) {
    return std::nullopt;
  }
  if (tag.starts_with('v')) tag.remove_prefix(1);
  const std::vector<std::string_view> numbers =
      SplitAt('.', tag.substr(0, tag.find_first_not_of("0123456789.")));
  // A build from source without tags calls itself 0.1.dev.
  if (numbers.size() < 2 || numbers[0].size() > 1 || tag.starts_with("0.1.dev"))
    return std::nullopt;
  return absl::StrFormat("%s.%s", numbers[0], numbers[1]);
}

// Servers of one side that have the same settings.
struct ServerGroup {
  const Server* first = nullptr;
  ReadServer read;
  std::int64_t replicas = 1;
};

std::string ModelOfGroup(const ServerGroup& group) {
  const Settings& settings = group.read.sweep.fixed;
  return settings.Has(kSetting.model) ? settings.Get(kSetting.model) : "";
}

class FleetReader {
 public:
  FleetReader(Findings& findings, const Sweep& overrides, const std::string& name)
      : findings_(findings), overrides_(overrides), name_(name) {}

  Sweep Read() {
    for (const Server& server : findings_.servers) {
      groups_.push_back({.first = &server, .read = Translate(server)});
      groups_.back().replicas = ReplicasOf(groups_.back());
      NoteIdleGpus(groups_.back());
    }
    KeepIf([](const ServerGroup& group) { return !group.read.is_further_node; });
    KeepIf([](const ServerGroup& group) { return group.replicas != 0; });
    KeepChosenModel();
    NameSides();
    const std::optional<ServerGroup> prefill = Merged(/*prefills=*/true);
    const std::optional<ServerGroup> decode = Merged(/*prefills=*/false);
    Sweep sweep = prefill || decode->read.side != ServerSide::kWhole
                      ? Disaggregated(prefill, decode)
                      : decode->read.sweep;
    if (decode && decode->replicas > 1) sweep.fixed.Set(kSetting.replicas, decode->replicas);
    SetRouter(sweep.fixed);
    leftovers_.Merge({.notes = findings_.notes});
    std::erase_if(leftovers_.ignored,
                  [&](const std::string& name) { return findings_.used_names.contains(name); });
    leftovers_.Report(overrides_.fixed.Get(kSetting.ignore_unmodelled), sweep.fixed);
    return sweep;
  }

 private:
  ReadServer Translate(const Server& server) {
    Translation translation(server, findings_.files, overrides_, name_);
    if (const auto release = ReleaseIn(server)) {
      translation.Set(kSetting.engine_version, *release);
    } else if (IsOneOf(LastPartOf(server.package), "*:*[0-9]*") &&
               !translation.Gives(kSetting.engine_version)) {
      translation.Note("the image's tag is no release of the engine; --engine-version names one");
    }
    return server.kind == ServerKind::kSglang ? TranslateSglang(std::move(translation))
                                              : TranslateVllm(std::move(translation));
  }

  std::int64_t ReplicasOf(const ServerGroup& group) const {
    const Server& server = *group.first;
    std::optional<std::int64_t> copies = server.replicas ? ParseCount(*server.replicas) : 1;
    if (!copies && overrides_.fixed.IsGiven(kSetting.replicas)) copies = 1;
    const auto most = static_cast<std::int64_t>(kSetting.replicas.max);
    if (!copies || *copies < 0 || *copies > most || group.read.engines < 1 ||
        group.read.engines > most || server.slices < 0 || server.slices > most) {
      Fail("%s: the replicas must be a whole number up to %d; mend it, or give --replicas", name_,
           most);
    }
    if (server.replicas_are_nodes) *copies = (*copies + group.read.nodes - 1) / group.read.nodes;
    return *copies * server.slices * group.read.engines;
  }

  // A platform may turn a container's GPUs into flags that are not in the text.
  void NoteIdleGpus(ServerGroup& group) const {
    const Settings& settings = group.read.sweep.fixed;
    const std::int64_t used = group.read.engines * settings.Get(kSetting.tensor_parallel_size) *
                              settings.Get(kSetting.pipeline_parallel_size) *
                              settings.Get(kSetting.data_parallel_size);
    if (group.first->gpus <= used || overrides_.fixed.IsGiven(kSetting.tensor_parallel_size))
      return;
    group.read.leftovers.notes.push_back(absl::StrFormat(
        "a container has %d GPUs, and its flags use %d; if its platform adds any, give -tp",
        group.first->gpus.value_or(0), used));
  }

  // Unless that would leave none.
  bool KeepIf(const auto& wanted) {
    if (std::ranges::none_of(groups_, wanted)) return false;
    return std::erase_if(groups_, std::not_fn(wanted)) > 0;
  }

  void KeepChosenModel() {
    if (!overrides_.fixed.IsGiven(kSetting.model)) return;
    const std::string chosen = LastPartOf(overrides_.fixed.Get(kSetting.model));
    const auto serves_it = [&](const ServerGroup& group) {
      return EqualsIgnoreCase(LastPartOf(ModelOfGroup(group)), chosen);
    };
    if (KeepIf(serves_it)) findings_.notes.emplace_back("the servers of other models are left out");
  }

  // By flags, else by labels, else by names, and else a pair is taken in its usual order.
  void NameSides() {
    if (findings_.has_no_prefill_side) {
      for (ServerGroup& group : groups_) group.read.side = ServerSide::kWhole;
      return;
    }
    for (ServerGroup& group : groups_) {
      ServerSide& side = group.read.side;
      const std::string name = absl::AsciiStrToLower(group.first->name);
      if (side == ServerSide::kPrefill || side == ServerSide::kDecode) continue;
      const bool may_be_side = side == ServerSide::kUnnamed || groups_.size() > 1;
      if (!may_be_side) continue;
      if (group.first->side != ServerSide::kWhole) {
        side = group.first->side;
      } else if (Contains(name, "prefill") != Contains(name, "decode")) {
        side = Contains(name, "prefill") ? ServerSide::kPrefill : ServerSide::kDecode;
      }
    }
    const auto count = [&](ServerSide side) {
      return std::ranges::count_if(groups_, [&](auto& group) { return group.read.side == side; });
    };
    if (groups_.size() == 2 && count(ServerSide::kUnnamed) == 2) {
      groups_[0].read.side = ServerSide::kPrefill;
      findings_.notes.emplace_back("of the two servers, the first is taken to do the prefills");
    }
  }

  std::optional<ServerGroup> Merged(bool prefills) {
    std::optional<ServerGroup> merged;
    for (const ServerGroup& group : groups_) {
      if ((group.read.side == ServerSide::kPrefill) != prefills) continue;
      if (merged && merged->read.sweep.fixed.ToJson(~Commands{0}) !=
                        group.read.sweep.fixed.ToJson(~Commands{0})) {
        Refuse(
            absl::StrFormat("%s beside %s (servers that differ; paste one, or choose by --model)",
                            Described(group), Described(*merged)));
        continue;
      }
      leftovers_.Merge(group.read.leftovers);
      if (!merged) {
        merged = group;
      } else if (!group.first->is_alternative) {
        merged->replicas += group.replicas;
      }
    }
    return merged;
  }

  std::string Described(const ServerGroup& group) const {
    if (!group.first->name.empty() && IsSafeToShow(group.first->name)) return group.first->name;
    return absl::StrFormat("server %d", group.first - findings_.servers.data() + 1);
  }

  void Refuse(const std::string& entry) {
    leftovers_.Merge({.refused = {entry}, .first_refused_at = name_});
  }

  // A side that is not in the text has the other's flags.
  Settings OtherSide(const ServerGroup& given, ServerSide side) {
    const bool prefills = side == ServerSide::kPrefill;
    findings_.notes.push_back(absl::StrFormat(
        "only one side of a disaggregated deployment is here; the %s engines are taken to have the "
        "same flags, and to be one unless %s says more",
        prefills ? "prefill" : "decode", prefills ? "--prefill-replicas" : "--replicas"));
    Server server = *given.first;
    server.stands_in_for = side;
    return Translate(server).sweep.fixed;
  }

  Sweep Disaggregated(const std::optional<ServerGroup>& prefill,
                      const std::optional<ServerGroup>& decode) {
    const Settings first =
        prefill ? prefill->read.sweep.fixed : OtherSide(*decode, ServerSide::kPrefill);
    const Settings second =
        decode ? decode->read.sweep.fixed : OtherSide(*prefill, ServerSide::kDecode);
    for (const std::string& name : first.Given()) {
      const bool differs = !second.IsGiven(name) || second.ToText(name) != first.ToText(name);
      if (differs && SettingNamed(name).one_for_both_sides && !overrides_.fixed.IsGiven(name)) {
        Refuse(absl::StrFormat("--%s (it differs between the two sides)", name));
      }
    }
    Sweep sweep = (decode ? decode : prefill)->read.sweep;
    sweep.fixed = JoinSides(first, second);
    sweep.fixed.Set(kSetting.prefill_replicas,
                    prefill ? std::max<std::int64_t>(prefill->replicas, 1) : 1);
    return sweep;
  }

  void SetRouter(Settings& settings) {
    const std::string& name = findings_.routing;
    if (name.empty() || name.starts_with("disaggregated") ||
        overrides_.fixed.IsGiven(kSetting.router))
      return;
    const auto* routing = std::ranges::find_if(
        kRoutings, [&](const Routing& row) { return IsOneOf(name, row.names); });
    const bool is_known = routing != std::end(kRoutings);
    if (is_known) settings.Set(kSetting.router, routing->router);
    if (is_known && routing->is_same) return;
    findings_.notes.push_back(absl::StrFormat("--router %s stands in for %s routing",
                                              settings.Get(kSetting.router),
                                              IsSafeToShow(name) ? name : "the deployment's"));
  }

  Findings& findings_;
  const Sweep& overrides_;
  const std::string& name_;
  std::vector<ServerGroup> groups_;
  Leftovers leftovers_;
};

}  // namespace

Sweep FleetSettings(Findings& findings, const Sweep& overrides, const std::string& name) {
  return FleetReader(findings, overrides, name).Read();
}

}  // namespace kvsim::internal
