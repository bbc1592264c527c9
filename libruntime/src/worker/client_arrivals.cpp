#include <algorithm>

#include "worker/arrivals.hpp"

namespace troupe::worker {

arrivals::arrivals(std::vector<entry*> targets)
    : owner_(*targets.front()->owner), targets_(std::move(targets)), given_(targets_.size()),
      lacking_(targets_.size()) {
  ear_.collector = this;
  places_.reserve(targets_.size());
  for (auto* each : targets_)
    places_.emplace_back(each, places_.size());
  std::sort(places_.begin(), places_.end());
  session held(owner_);
  for (auto* each : targets_) {
    if (each->contents) {
      fresh_.push_back(each);
    } else if (each->waiters.empty() || each->waiters.back() != &ear_) {
      owner_.watch(held, *each);
      each->waiters.push_back(&ear_);
    }
  }
}

arrivals::~arrivals() {
  const session held(owner_);
  for (auto* each : targets_) {
    auto& waiters = each->waiters;
    waiters.erase(std::remove(waiters.begin(), waiters.end(), &ear_), waiters.end());
  }
}

std::vector<std::uint64_t> arrivals::take_fresh() {
  std::vector<std::uint64_t> found;
  while (found.empty()) {
    session held(owner_);
    while (given_[first_lacking_])
      ++first_lacking_;
    if (fresh_.empty())
      owner_.await(held, {targets_[first_lacking_]}, 1, instant::max(), this);
    const auto ready = std::exchange(fresh_, {});
    held.unlock();
    for (auto* each : ready) {
      auto place = std::lower_bound(places_.begin(), places_.end(), std::pair(each, 0UL));
      for (; place != places_.end() && place->first == each && !given_[place->second]; ++place) {
        given_[place->second] = true;
        found.push_back(place->second);
      }
    }
  }
  return found;
}

std::vector<std::uint64_t> arrivals::next() {
  auto found = owner_.observe<std::vector<std::uint64_t>>(look::arrivals, lacking_,
                                                          [this] { return take_fresh(); });
  // What a rerun is told is ready must be so.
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
