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
/// Whether a constructor is using it as a value is read, where that must have no effect.
bool is_inert(const detail::handle& target);
/// Gives it those bytes, unless it is inert.
void write_to(const detail::handle& target, const char* what, protocol::builtin does,
              detail::writer& bytes);

} // namespace troupe::api
