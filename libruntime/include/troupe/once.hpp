#pragma once

#include <functional>

#include <troupe/detail/bridge.hpp>
#include <troupe/detail/serialize.hpp>

namespace troupe {

/// Runs `effect()` at most once, however often the calling task or method is run, and returns a
/// copy of its result. A rerun is given that result, and nothing else that `effect` did in this
/// process is repeated: so return what you need, and do not set captured variables.
///
/// What it throws becomes a `task_failed`, on every run. If the process died inside it, a rerun
/// gets `outcome_unknown`.
template <class Effect> auto once(Effect&& effect) {
  using returned = std::remove_cvref_t<std::invoke_result_t<Effect&>>;
  if constexpr (std::is_void_v<returned>) {
    if (detail::decoding_depth > 0)
      return;
    detail::run_once([&](const detail::result_sink& deliver) {
      std::invoke(effect);
      detail::writer nothing;
      deliver(nothing);
    });
  } else if constexpr (detail::check_sendable<detail::owning<returned>>()) {
    // A default constructor runs ahead of each restore, which then sets its fields.
    if (detail::decoding_depth > 0)
      return detail::owning<returned>();
    const auto bytes = detail::run_once([&](const detail::result_sink& deliver) {
      const auto& result = std::invoke(effect);
      const auto& form = detail::convert<returned>(result);
      detail::writer out;
      detail::write(out, form);
      deliver(out);
    });
    detail::reader in(bytes.data);
    return detail::read<detail::owning<returned>>(in);
  }
}

} // namespace troupe
