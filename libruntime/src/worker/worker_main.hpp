#pragma once

namespace troupe::worker {

/// If a node started this process as a worker, serves that node and never returns.
void serve_if_worker(const char* program);

} // namespace troupe::worker
