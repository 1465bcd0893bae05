#include "study/batch/paged_model.h"

#include "absl/strings/str_format.h"
#include "kvsim/error.h"

namespace kvsim::internal {

Deployment PagedModelOf(Job job, const Policies& policies) {
  return PageModel(job.settings, policies, job.models.get());
}

std::string BlockSizeRefusal(const Job& job, const Policies& policies) {
  try {
    const Deployment model = PagedModelOf(job, policies);
    if (model.paging.token_bytes == 0 || model.paging.block_size % model.block_multiple == 0) {
      return "";
    }
    return absl::StrFormat("the attention back end needs a multiple of %d", model.block_multiple);
  } catch (const Error&) {
    return "";  // its run says why
  }
}

}  // namespace kvsim::internal
