/// Which of a worker's environment variables are its driver's, and which its node's.
#pragma once

#include "core/process.hpp"

namespace troupe::config {

/// What a driver sends to its nodes: all but those that describe a host, and Troupe's own.
variable_map variables_for_job(variable_map driver);

/// Those of `job`, with the node's in place of the others, and of any that the node's
/// TROUPE_KEEP_ENV names.
variable_map variables_on_node(variable_map job, const variable_map& node);

/// Has OpenMP, and the BLAS libraries that follow its variable, use that many threads unless the
/// user has chosen a number. They are bound to no core, as every worker would pick the same ones.
void fit_threads(variable_map& variables, int threads);

} // namespace troupe::config
