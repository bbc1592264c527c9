/// What the parts of the data service share.
#pragma once

#include <string>

#include <fmt/core.h>

#include "coordination/words.hpp"
#include "data/limits.hpp"
#include "protocol/data.hpp"

namespace troupe::data {

namespace ds = protocol::ds;
using coordination::status;
using ds::bytes_ptr;
using ds::chunk;
using ds::chunk_header;
using ds::chunk_kind;
using ds::fetch;

inline bool is_static(sharding mode) { return mode != sharding::off && mode != sharding::dynamic; }

/// Whether each split is leased for one client, which alone gets its elements and reports on them.
inline bool leases_to_clients(const job_options& job) {
  return job.sharding == sharding::dynamic && job.consumers == 0 && job.cache == 0;
}

template <class Id> std::uint64_t number_of(Id id) { return static_cast<std::uint64_t>(id); }

/// Throws `failed`.
template <class... Args>
[[noreturn]] void refuse(code why, fmt::format_string<Args...> pattern, Args&&... args) {
  throw failed(why, fmt::format(pattern, std::forward<Args>(args)...));
}

// These throw `failed` if it is over its limit.
void check_definition(std::size_t bytes);
void check_name(const char* what, std::string_view name);

inline chunk notice(chunk_kind kind) { return {{.kind = kind}}; }

/// A chunk whose header carries the exception being handled.
chunk present_failure();

} // namespace troupe::data
