#include "lineage/cluster/gang_board.hpp"

#include <utility>

#include "core/wait_graph.hpp"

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

gang_board::gang_board(const stored_board& stored)
    : generation_(stored.generation), failure_(stored.failure), last_failure_(stored.last_failure),
      saved_(stored.saved), digests_(stored.digests), saves_(stored.saves) {}

stored_board gang_board::to_store() const {
  return {generation_, failure_, last_failure_, saved_, digests_, saves_};
}

gang_news gang_board::answer(gang_note note, turnover& states, std::uint64_t digest) {
  if (note.generation < generation_)
    return {last_failure_};
  if (std::exchange(generation_, note.generation) < note.generation) {
    last_failure_ = std::exchange(failure_, std::nullopt).value_or(last_failure_);
    addresses_.clear();
    finished_.clear();
    waits_.clear();
    append(states.dropped, std::exchange(saving_, {}));
  }
  if (note.verb == gang_verb::fail && !failure_)
    failure_ = std::move(note.failure);
  if (note.verb == gang_verb::wait && !failure_)
    note_wait(note);
  if (failure_)
    return {.failure = failure_, .saves = saves_};
  if (note.verb == gang_verb::announce)
    addresses_[note.rank] = std::move(note.address);
  else if (note.verb == gang_verb::finish)
    finished_[note.rank] = std::move(note.sent);
  else if (note.verb == gang_verb::save)
    save(note, states, digest);

  gang_news news{.address = value_at(addresses_, note.peer), .saves = saves_};
  if (const auto over = finished_.find(note.peer); over != finished_.end())
    news.last_message = value_at(over->second, note.rank);
  if (note.verb == gang_verb::restore)
    news.state = value_at(saved_, note.rank);
  return news;
}

/// A rank that has all that its peer had sent when that began to wait cannot go on before the peer
/// does. So a cycle of those is a deadlock, however old its reports are.
void gang_board::note_wait(const gang_note& note) {
  const auto* waiter = &(waits_[note.rank] = note);
  for (std::vector<holdup> chain; chain.size() < waits_.size();) {
    const auto peer = waits_.find(waiter->peer);
    if (peer == waits_.end() ||
        value_at(peer->second.sent, waiter->rank) != value_at(waiter->sent, waiter->rank))
      return;
    chain.push_back({"rank " + std::to_string(peer->first)});
    if (peer->first == note.rank) {
      failure_ = {note.rank, describe_deadlock(chain), false};
      return;
    }
    waiter = &peer->second;
  }
}

void gang_board::save(const gang_note& note, turnover& states, std::uint64_t digest) {
  states.taken.push_back(note.state);
  if (std::exchange(digests_[note.rank], digest) != digest)
    has_changed_ = true;
  if (const auto earlier = std::exchange(saving_[note.rank], note.state); earlier != object_id{})
    states.dropped.push_back(earlier);
  if (std::ssize(saving_) < note.size)
    return;
  append(states.dropped, std::exchange(saved_, std::exchange(saving_, {})));
  saves_ += std::exchange(has_changed_, false) ? 1 : 0;
}

std::vector<object_id> gang_board::states() const {
  std::vector<object_id> all;
  append(all, saving_);
  append(all, saved_);
  return all;
}

} // namespace troupe::lineage
