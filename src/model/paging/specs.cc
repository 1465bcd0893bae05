#include "model/paging/specs.h"

#include "base/fail.h"
#include "model/caches.h"
#include "model/paging/states.h"
#include "model/pipeline.h"

namespace kvsim::internal {
namespace {

void RequireContextSplits(const Layout& layout, const PagingOptions& options) {
  const int ranks = options.context_parallel_size;
  const int gpus = options.tensor_parallel_size;
  if (AnyCache(layout, [](const LayerCache& cache) { return cache.window > 0 && !cache.ring; })) {
    Fail("vLLM would not start: --decode-context-parallel-size cannot deal out a layer's window");
  }
  const LayerCache* heads = FindCache(
      layout, [](const LayerCache& cache) { return cache.retention == Retention::kFull; });
  const std::int64_t copies = heads ? std::max<std::int64_t>(gpus / heads->kv_heads, 1) : 1;
  if (copies % ranks != 0) {
    Fail(
        "vLLM would not start: --decode-context-parallel-size %d must divide the number of GPUs "
        "that hold each KV head, which is %d at --tensor-parallel-size %d",
        ranks, copies, gpus);
  }
}

void RequireModelSplits(const Layout& layout, const PagingOptions& options) {
  if (options.pipeline_parallel_size > std::ssize(layout.layers)) {
    Fail("--pipeline-parallel-size %d is more than the model's %d layers",
         options.pipeline_parallel_size, layout.layers.size());
  }
  if (layout.attention_heads % options.tensor_parallel_size != 0) {
    Fail("--tensor-parallel-size %d must divide the model's %d attention heads",
         options.tensor_parallel_size, layout.attention_heads);
  }
  if (options.context_parallel_size > 1) RequireContextSplits(layout, options);
}

void RequireOutputWindowsAlike(const Layout& layout, const PagingOptions& options) {
  const LayerCache* first =
      FindCache(layout, [](const LayerCache& cache) { return cache.output_window > 0; });
  if (!first) return;
  const auto differs = [&](const LayerCache& cache) {
    return cache.output_window != first->output_window;
  };
  if (AnyCache(layout, differs) || options.speculative_tokens > 0 ||
      options.context_parallel_size > 1) {
    Fail(
        "kvsim pages an output_window only where every layer has the same, and without speculation "
        "or context parallelism");
  }
}

// vLLM takes a layer's number from its name. A latent model's prediction modules go on counting,
// but another drafter, or one of several attentions in a layer, may count in a way of its own.
void RequireSkipsKnown(const Layout& layout, const PagingOptions& options) {
  const std::vector<std::int64_t>& skipped = options.skipped_layers;
  if (skipped.empty() || layout.traits.skips_only_plain_layers) return;
  const bool counts_on = AnyCache(layout, &LayerCache::is_latent);
  const std::int64_t drafts =
      options.draft_model && !counts_on ? std::ssize(layout.draft_layers) : 0;
  const bool may_name_draft = drafts > 0 && std::ranges::any_of(skipped, [&](std::int64_t layer) {
                                return layer < drafts || layer >= std::ssize(layout.layers);
                              });
  const bool has_odd_numbers = std::ranges::any_of(layout.layers, [](const Layer& layer) {
    return std::ranges::count_if(layer, [](const LayerCache& cache) {
             return !IsState(cache) && !cache.is_buffer();
           }) > 1;
  });
  if (may_name_draft || has_odd_numbers) {
    Fail(
        "kvsim does not know how --kv-cache-dtype-skip-layers pages this model%s: size --with-vllm "
        "asks vLLM itself",
        may_name_draft ? " and its drafter" : "");
  }
}

class SpecMaker {
 public:
  SpecMaker(const Layout& layout, const PagingOptions& options, const AttentionBackend& backend)
      : layout_(layout), options_(options), backend_(backend), packs_(PacksPages(layout)) {}

  void AddLayer(const Layer& layer, int stage, bool is_draft) {
    for (const LayerCache& cache : layer) {
      CacheSpec spec = {&cache, stage, is_draft, cache.retention, cache.window};
      spec.follows_skips = !layout_.traits.skips_only_plain_layers ||
                           (layer.size() == 1 && !cache.is_latent() && !HasIndex(cache));
      if (spec.is_state()) {
        const Bytes bytes = StateBytesPerGpu(cache, options_);
        spec.row = {bytes, bytes};
        specs_.push_back(spec);
      } else {
        AddRows(cache, spec);
      }
    }
    ++layer_;
  }

  std::vector<CacheSpec> Finish() && { return std::move(specs_); }

 private:
  CacheDtype FormatOf(const CacheSpec& spec) const {
    const LayerCache& cache = *spec.cache;
    const bool is_plain_window = cache.retention == Retention::kSliding && !cache.is_latent();
    const bool is_skipped = std::ranges::count(options_.skipped_layers, layer_) > 0 ||
                            (options_.skips_windows && is_plain_window);
    if (is_skipped && spec.follows_skips) return backend_.skipped_row;
    const bool is_compressed = cache.retention == Retention::kFull && backend_.page_alignment > 1;
    return is_compressed ? backend_.compressed_row : backend_.row;
  }

  // An index has pages of its own, which shows only where pages are packed.
  void AddRows(const LayerCache& cache, CacheSpec spec) {
    const CacheDtype format = FormatOf(spec);
    spec.row = RowCost(cache, format, options_.tensor_parallel_size);
    if (cache.is_latent() && cache.head_dim > 0) {
      const Bytes unused = format.rope_bits > 0 ? backend_.unused_row_bytes : 0;
      spec.row.stored = std::max(spec.row.stored + unused, backend_.least_latent_row);
    }
    if (cache.retention == Retention::kSliding) {
      spec.largest_block = LargestWindowBlock(layout_, options_, cache, format.bits);
    }
    spec.tokens_per_row = cache.tokens_per_row;
    if (!cache.ring) spec.page_alignment = backend_.page_alignment;
    const CacheCost key = IndexKeyCost(cache, backend_.index_key);
    token_bytes_ += spec.row.stored + key.stored;
    if (token_bytes_ > kMaxTokenBytes) {
      Fail("the model takes over %d bytes a token, which is the limit: check its dimensions",
           kMaxTokenBytes);
    }
    if (!packs_) spec.row = {spec.row.payload + key.payload, spec.row.stored + key.stored};
    if (spec.row.stored > 0) specs_.push_back(spec);
    if (packs_ && key.stored > 0) {
      spec.is_index = true;
      spec.row = key;
      spec.tokens_per_row = cache.tokens_per_index;
      specs_.push_back(spec);
    }
  }

  const Layout& layout_;
  const PagingOptions& options_;
  const AttentionBackend& backend_;
  const bool packs_;
  std::int64_t layer_ = 0;
  Bytes token_bytes_ = 0;
  std::vector<CacheSpec> specs_;
};

}  // namespace

bool PacksPages(const Layout& layout) {
  return layout.traits.kernels != Kernels::kStandard ||
         AnyCache(layout, [](const LayerCache& cache) {
           return cache.tokens_per_row > 1 || cache.tokens_per_index > 1 || cache.ring;
         });
}

std::vector<CacheSpec> MakeSpecs(const Layout& layout, const PagingOptions& options,
                                 const AttentionBackend& backend) {
  RequireModelSplits(layout, options);
  RequireSkipsKnown(layout, options);
  if (!AnyCache(layout, [](const LayerCache& cache) { return !cache.ring; })) {
    Fail("the model %s has no layer with a cache", layout.name);
  }
  RequireOutputWindowsAlike(layout, options);
  SpecMaker maker(layout, options, backend);
  const int stages = options.pipeline_parallel_size;
  const std::vector<std::int64_t> counts = LayersPerStage(std::ssize(layout.layers), stages);
  auto layer = layout.layers.begin();
  for (int stage = 0; stage < stages; ++stage) {
    for (const auto end = layer + counts[stage]; layer != end; ++layer) {
      maker.AddLayer(*layer, stage, /*is_draft=*/false);
    }
  }
  if (options.draft_model) {
    for (const Layer& draft : layout.draft_layers) maker.AddLayer(draft, stages - 1, true);
  }
  return std::move(maker).Finish();
}

Tokens CheckedBlockSize(Tokens tokens) {
  if (tokens > kMaxTokens) {
    Fail("this model's pages need blocks of %d tokens, and the limit is %d: lower --block-size",
         tokens, kMaxTokens);
  }
  return tokens;
}

}  // namespace kvsim::internal
