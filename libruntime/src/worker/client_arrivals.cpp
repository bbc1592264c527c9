#include "worker/arrivals.hpp"

namespace troupe::worker {

arrivals::arrivals(const std::vector<entry*>& targets) : owner_(*targets.front()->owner) {
  listener_.collector = this;
  for (auto* each : targets)
    add(each);
}

void arrivals::add(entry* target) {
  const bool listens = places_.contains(target);
  places_.emplace(target, targets_.size());
  targets_.push_back(target);
  given_.push_back(false);
  ++lacking_;
  client_lock held(owner_.link);
  if (target->contents) {
    fresh_.push_back(target);
  } else if (!listens) {
    owner_.watch(held, *target);
    target->waiters.push_back(&listener_);
  }
}

arrivals::~arrivals() {
  const client_lock held(owner_.link);
  for (auto* each : targets_)
    each->remove_waiter(listener_);
}

std::vector<std::uint64_t> arrivals::take_fresh() {
  std::vector<std::uint64_t> found;
  while (found.empty()) {
    client_lock held(owner_.link);
    while (given_[first_lacking_])
      ++first_lacking_;
    if (fresh_.empty())
      owner_.await(held, {targets_[first_lacking_]}, 1, instant::max(), this);
    const auto ready = std::exchange(fresh_, {});
    held.unlock();
    for (auto* each : ready) {
      const auto [first, last] = places_.equal_range(each);
      for (auto place = first; place != last; ++place) {
        if (!given_[place->second])
          found.push_back(place->second);
        given_[place->second] = true;
      }
      places_.erase(first, last);
    }
  }
  return found;
}

std::vector<std::uint64_t> arrivals::next() {
  auto found = owner_.steps.observe<std::vector<std::uint64_t>>(observation::arrivals, lacking_,
                                                                [this] { return take_fresh(); });
  // A rerun is given the refs that its first run found ready, and must wait until they are.
  std::vector<entry*> told;
  for (const auto place : found) {
    if (!given_.at(place))
      told.push_back(targets_[place]);
    given_[place] = true;
  }
  owner_.wait(told, told.size(), std::nullopt);
  lacking_ -= found.size();
  return found;
}

} // namespace troupe::worker
