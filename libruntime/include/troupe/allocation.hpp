#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <troupe/detail/handle.hpp>

namespace troupe {

struct allocation_options;
struct slot;

/// A handle to slots that are reserved for this job. Tasks and actors run in them by their `slot`
/// option.
///
/// Handles are copyable and thread-safe, and may sit inside arguments, results and actor state.
/// The slots are freed by `release`, at the job's end, or once no handle and no task in them is
/// left.
class allocation {
public:
  /// An empty handle, to assign to later. Using it throws `error`.
  allocation() = default;
  explicit allocation(detail::handle target) : target_(std::move(target)) {}

  /// The node that each slot was placed on.
  std::vector<std::string> nodes() const;
  int size() const { return static_cast<int>(nodes().size()); }
  /// The slots whose nodes have been lost. Work for those runs elsewhere.
  std::vector<int> lost() const;

  slot operator[](int index) const;
  /// Whichever has the least work when that is placed.
  slot any() const;

  /// Frees the slots, if they are not free already. What is in them goes on as ordinary work.
  void release() const;

  object_id id() const { return target_.id(); }
  explicit operator bool() const { return id() != object_id{}; }
  friend bool operator==(const allocation& a, const allocation& b) { return a.id() == b.id(); }

private:
  friend detail::access;
  detail::handle target_;
};

/// Where in an allocation some work runs. By default, in none.
struct slot {
  allocation of{};
  /// Unset for any.
  std::optional<int> index{};
};

/// Reserves all of the slots or none, and returns once they are empty. Throws `unschedulable` if
/// they cannot be had, or `error` for options that make no sense.
allocation allocate(const allocation_options& options);

} // namespace troupe
