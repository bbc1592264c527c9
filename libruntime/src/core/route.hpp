#pragma once

#include <utility>

namespace troupe {

template <class Part, class Sender, class Record>
concept handles = requires(Part& part, Sender& from) {
  part.on(from, std::declval<Record>());
};

/// Gives a record to the first of the parts that has an `on` for it.
template <class Sender, class Record, class Part, class... Others>
void route_record(Sender& from, Record&& record, Part& first, Others&... others) {
  if constexpr (handles<Part, Sender, Record>)
    first.on(from, std::forward<Record>(record));
  else
    route_record(from, std::forward<Record>(record), others...);
}

} // namespace troupe
