#pragma once

#include "scheduler/worker_process.hpp"

namespace troupe::node {

/// Starts a worker within this process. It is killed by cutting its link, and has exited once its
/// user code has returned, as until then that may be using the store.
std::unique_ptr<scheduler::running_worker>
start_worker_threads(const scheduler::running_worker::plan& how,
                     const std::shared_ptr<store::backing>& store);

} // namespace troupe::node
