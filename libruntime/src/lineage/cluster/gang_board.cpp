#include "lineage/cluster/gang_board.hpp"

#include <utility>

namespace troupe::lineage {

using namespace protocol;

namespace {

void append(std::vector<object_id>& all, const std::map<int, object_id>& states) {
  for (const auto& [rank, id] : states)
    all.push_back(id);
}

template <class Value> Value value_at(const std::map<int, Value>& values, int rank) {
  const auto found = values.find(rank);
  return found == values.end() ? Value{} : found->second;
}

} // namespace

gang_news gang_board::answer(gang_note note, turnover& states) {
  if (note.generation < generation_)
    return {last_failure_};
  if (std::exchange(generation_, note.generation) < note.generation) {
    last_failure_ = std::exchange(failure_, std::nullopt).value_or(last_failure_);
    addresses_.clear();
    finished_.clear();
    append(states.dropped, std::exchange(saving_, {}));
  }
  if (note.verb == gang_verb::fail && !failure_)
    failure_ = std::move(note.failure);
  if (failure_)
    return {.failure = failure_, .saves = saves_};
  if (note.verb == gang_verb::announce)
    addresses_[note.rank] = std::move(note.address);
  else if (note.verb == gang_verb::finish)
    finished_[note.rank] = std::move(note.sent);
  else if (note.verb == gang_verb::save)
    save(note, states);

  gang_news news{.address = value_at(addresses_, note.peer), .saves = saves_};
  if (const auto over = finished_.find(note.peer); over != finished_.end())
    news.last_message = value_at(over->second, note.rank);
  if (note.verb == gang_verb::restore)
    news.state = value_at(saved_, note.rank);
  return news;
}

void gang_board::save(const gang_note& note, turnover& states) {
  states.taken.push_back(note.state);
  if (const auto earlier = std::exchange(saving_[note.rank], note.state); earlier != object_id{})
    states.dropped.push_back(earlier);
  if (std::ssize(saving_) < note.size)
    return;
  append(states.dropped, std::exchange(saved_, std::exchange(saving_, {})));
  ++saves_;
}

std::vector<object_id> gang_board::states() const {
  std::vector<object_id> all;
  append(all, saving_);
  append(all, saved_);
  return all;
}

} // namespace troupe::lineage
