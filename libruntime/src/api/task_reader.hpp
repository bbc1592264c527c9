#pragma once

#include <functional>
#include <memory>

#include "data/element_reader.hpp"
#include "data/recipe.hpp"

namespace troupe::data {

using reader_maker =
    std::function<std::unique_ptr<element_reader>(const ds::reader_identity&, bool is_rerun)>;

/// A task's or a method's reader of an epoch that it shares with others.
///
/// Each run of elements that it is given is one of the task's recorded steps. A rerun makes those
/// elements again by itself, in the same order, so it needs nothing that the dispatcher may have
/// forgotten. Only if it gets past them does it go on with the splits that it has taken over.
///
/// `whole` is empty for a published dataset, whose code this program may lack.
std::unique_ptr<detail::inflow> read_in_task(const read_options& options, recipe whole,
                                             reader_maker join);

} // namespace troupe::data
