/// Submitting what the tracker does by itself.
#pragma once

#include <troupe/detail/builtins.hpp>

#include "api/entries.hpp"

namespace troupe::api {

/// `held` is kept alive for as long as the builtin is unfinished.
detail::handle submit_builtin(const protocol::task_terms& terms,
                              const detail::handle* held = nullptr, detail::request call = {});
/// Makes a key, and a promise or channel for it.
detail::keyed new_keyed(protocol::builtin kind);
/// Gives it those bytes. It does nothing to the empty one of a value that is being read.
void write_to(const detail::handle& target, const char* what, protocol::builtin does,
              detail::writer& bytes);

} // namespace troupe::api
