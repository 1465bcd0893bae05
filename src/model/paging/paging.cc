// Layers to groups, by the rules of docs/rules.md: a back end, then a spec for each cache, their
// block sizes, and their groups.
#include <algorithm>
#include <map>
#include <numeric>

#include "base/fail.h"
#include "kvsim/layout.h"
#include "model/paging/backend.h"
#include "model/paging/block_sizes.h"
#include "model/paging/groups.h"
#include "model/paging/payloads.h"
#include "model/paging/specs.h"

namespace kvsim {

using namespace internal;

namespace {

// Under context parallelism a GPU holds one of every so many tokens of a full layer.
Tokens TokensPerSlot(const CacheSpec& spec, const PagingOptions& options) {
  return spec.retention == Retention::kFull ? options.context_parallel_size : 1;
}

GroupKind KindOf(const Layout& layout, const SpecKind& kind, const BlockSizes& sizes,
                 const PagingOptions& options) {
  const CacheSpec& first = kind.specs.front();
  GroupKind paged = {.retention = first.retention,
                     .window = first.window,
                     .block_size = first.block_size * TokensPerSlot(first, options),
                     .groups = kind.groups,
                     .group_payloads = std::vector<Bytes>(kind.groups),
                     .output_window = first.cache->output_window};
  if (first.is_state()) {
    paged.spare_blocks = options.speculative_tokens;
    paged.checkpoint_alignment = sizes.checkpoint_alignment;
    paged.holds_resume_state = options.context_parallel_size > 1 && !options.state_block_size &&
                               options.rules.keeps_resume_state;
  } else if (first.retention == Retention::kSliding) {
    const bool reads_ahead = options.draft_model && layout.traits.prediction_modules > 1;
    paged.extra_retained_tokens =
        layout.traits.window_excess +
        (reads_ahead ? std::max<Tokens>(options.speculative_tokens - 1, 0) : 0);
  }
  return paged;
}

// Adds the caches of `kind` that lie in `stage`.
void AddKind(const SpecKind& kind, GroupKind paged, int stage, const PagingOptions& options,
             bool packs_pages, Paging& paging) {
  const bool is_ring = kind.specs.front().cache->ring;
  std::vector<Bytes> group_bytes(kind.groups);
  // Caches are dealt to the groups in turn; where pages are packed, those of each size are.
  std::map<Bytes, std::size_t> dealt;
  for (const CacheSpec& spec : kind.specs) {
    const std::size_t group = dealt[packs_pages ? spec.Page() : 0]++ % group_bytes.size();
    if (spec.stage != stage) continue;
    group_bytes[group] += spec.Page();
    if (group_bytes[group] > kMaxPoolBytes) {
      Fail("one block would exceed 64 PiB: lower --block-size");
    }
    if (is_ring) continue;
    const Bytes payload = AddPayload(spec, TokensPerSlot(spec, options), paging);
    paged.payload += payload;
    paged.group_payloads[group] += payload;
  }
  paging.block_bytes = std::max(paging.block_bytes, std::ranges::max(group_bytes));
  if (is_ring) {
    paging.rings += kind.groups;
  } else {
    paging.kinds.push_back(paged);
  }
}

// The kernels of compressed rows take one block size, and read a larger block as several. They
// address the whole pool in those smaller pages.
Bytes CompressedPageStride(CacheSpec spec, const AttentionBackend& backend) {
  if (spec.is_index && backend.index_stride > 0) return backend.index_stride;
  const bool is_split = spec.retention == Retention::kFull &&
                        spec.block_size > backend.block_multiple &&
                        spec.block_size % backend.block_multiple == 0;
  if (!is_split) return 1;
  spec.block_size = backend.block_multiple;
  return std::max<Bytes>(spec.Page(), 1);
}

// Of a block whose pages are packed.
Bytes BlockAlignment(const Layout& layout, const std::vector<CacheSpec>& specs, int stage,
                     const AttentionBackend& backend) {
  if (layout.traits.compresses_rows()) {
    Bytes alignment = backend.block_alignment;
    for (const CacheSpec& spec : specs) {
      if (spec.stage != stage) continue;
      const Bytes stride = CompressedPageStride(spec, backend);
      const Bytes factor = stride / std::gcd(alignment, stride);
      if (factor > kMaxPoolBytes / alignment) {
        Fail("one block would exceed 64 PiB: lower --block-size");
      }
      alignment *= factor;
    }
    return alignment;
  }
  const bool is_split = std::ranges::any_of(specs, [&](const CacheSpec& spec) {
    return spec.is_index && spec.block_size > backend.block_multiple;
  });
  return std::lcm(backend.block_alignment, is_split ? backend.split_index_alignment : 1);
}

// With prefix caching off a state's block is the whole sequence, which may pass the usual limit.
Tokens HitAlignment(const std::vector<GroupKind>& kinds, const PagingOptions& options) {
  Tokens alignment = 1;
  bool has_whole_states = false;
  for (const GroupKind& kind : kinds) {
    if (kind.retention == Retention::kState && options.state_block_size) {
      has_whole_states = true;
    } else {
      alignment = CheckedBlockSize(std::lcm(alignment, CheckedBlockSize(kind.block_size)));
    }
  }
  return has_whole_states ? std::lcm(alignment, options.state_block_size.value_or(1)) : alignment;
}

// Only a state's block, with prefix caching off, depends on a setting that a plan leaves open.
Paging FollowRecording(Paging paging, const PagingOptions& options) {
  for (GroupKind& kind : paging.kinds) {
    if (kind.retention == Retention::kState) {
      kind.block_size = options.state_block_size.value_or(kind.block_size);
    }
  }
  paging.alignment = HitAlignment(paging.kinds, options);
  return paging;
}

}  // namespace

std::vector<Paging> PageStages(const Layout& layout, const PagingOptions& options) {
  PagingOptions applied = options;
  if (layout.traits.copies_caches) applied.tensor_parallel_size = 1;
  if (layout.plan) return {FollowRecording(layout.plan->paging, applied)};
  if (applied.block_size % ChooseBackend(layout, applied).block_multiple != 0) {
    applied = WithLastResortBackend(layout, applied);
  }
  const AttentionBackend backend = ChooseBackend(layout, applied);
  std::vector<CacheSpec> specs = MakeSpecs(layout, applied, backend);
  const BlockSizes sizes = SetBlockSizes(specs, layout.traits.kernels, applied, backend);
  const bool packs_pages = PacksPages(layout);
  const std::vector<SpecKind> kinds = GroupSpecs(specs, applied, packs_pages);

  std::vector<Paging> stages(applied.pipeline_parallel_size, {.block_size = sizes.block_size});
  for (int stage = 0; stage < applied.pipeline_parallel_size; ++stage) {
    Paging& paging = stages[stage];
    for (const SpecKind& kind : kinds) {
      AddKind(kind, KindOf(layout, kind, sizes, applied), stage, applied, packs_pages, paging);
    }
    if (packs_pages) {
      paging.block_bytes =
          RoundUp(paging.block_bytes, BlockAlignment(layout, specs, stage, backend));
    }
    paging.alignment = HitAlignment(paging.kinds, applied);
  }
  return stages;
}

Paging PageLayout(const Layout& layout, const PagingOptions& options) {
  return std::ranges::max(PageStages(layout, options), {}, &Paging::block_bytes);
}

}  // namespace kvsim
