// The rules in which engine releases differ. Each switch defaults to the newest vLLM's choice; the
// table in src/policy/profile/profiles.cc gives those of the other releases.
#pragma once

namespace kvsim {

struct EngineRules {
  // Layers of one retention and block size share their groups, whatever their shapes, and a draft
  // model's own window has no say in the size of a group.
  bool groups_mix_shapes = true;
  // Without the hybrid manager, layers of several window sizes can all be allocated as full ones.
  bool promotes_any_windows = true;
  // A model with state layers starts only with a retention interval of 0 or None.
  bool state_refuses_retention_interval = true;

  // A prompt that ends on the alignment also caches the window and the state at its very end.
  bool retains_prompt_end = true;
  // A state that a plan is about to write can still be hit in that plan, in an older block.
  bool hits_older_copy_of_state = true;
  // With a retention interval of 0, a request keeps its last aligned state for the next turn.
  bool keeps_resume_state = true;
  // A state that two later turns have superseded is evicted first.
  bool demotes_superseded_states = true;
  // A state saved inside a prefill goes to a block outside the table, which is cached at once.
  bool detaches_state_checkpoint = true;
  // --long-prefill-token-threshold does nothing with chunked prefill off.
  bool threshold_needs_chunking = true;

  // CPU offload stores as much of an offer as fits, and an ended request goes on offering the rest.
  bool offload_stores_in_part = true;
  // A look-up there waits only for those blocks being written that its hit comes to need.
  bool offload_waits_only_for_hit = true;
  // Where only the full groups hit there, the other groups keep their blocks for the next request.
  bool offload_finds_junction = true;
  // A load needs a block for its state beside the one that the prompt goes on in, and none for the
  // earlier state that it hit on the GPU.
  bool counts_loaded_state_apart = true;

  // Convolutions, and delta nets on Triton's kernels, can save a state inside a prefill.
  bool triton_kernels_checkpoint = true;
  // On Blackwell, FlashAttention 4 takes heads of 256 in any block, and not only in 128 tokens.
  bool pages_wide_heads_freely = true;
  // DeepSeek-V4.1 has kernels for Ampere, and on Blackwell an indexer with a stride of its own.
  bool has_later_v41_kernels = true;
  // Under MTP, no sequence is longer than the positions that the drafter's YaRN has.
  bool mtp_limits_length = true;
  // The memory of CUDA graphs is taken out of the pool.
  bool reserves_graph_memory = true;
  // The logged "GPU KV cache size" is that of whole requests, and not one group's share of blocks.
  bool logs_tokens_of_requests = true;
  // A recurrent state is float32 unless the checkpoint or a flag says otherwise.
  bool float32_states = false;
};

}  // namespace kvsim
