#include "lineage/inspection/surveys.hpp"

namespace troupe::lineage {

using namespace protocol;

void surveys::survey(std::function<void(const survey_result&)> then) {
  auto& round = surveys_[++last_round_] = {std::move(then), job_.now + std::chrono::seconds(1)};
  round.unanswered = job_.nodes.broadcast(protocol::survey{last_round_}).size();
}

void surveys::kill(object_id id, bool dismisses, std::function<void(int)> then) {
  const auto token = ++last_round_;
  kills_[token] = {std::move(then), job_.nodes.broadcast(kill_order{token, id, dismisses})};
}

void surveys::on(node_index from, node_activity&& record) {
  if (const auto round = surveys_.find(record.token); round != surveys_.end()) {
    round->second.found.queues[from] = std::move(record.queues);
    round->second.unanswered += record.clients - 1;
  }
}

void surveys::on(node_index, client_activity&& record) {
  const auto round = surveys_.find(record.token);
  if (round == surveys_.end())
    return;
  for (auto& each : record.started) {
    const auto [known, fresh] = round->second.found.started.try_emplace(each.id, each);
    // The driver may wait on several threads.
    if (auto& awaits = known->second.awaits; !fresh)
      awaits.insert(awaits.end(), each.awaits.begin(), each.awaits.end());
  }
  --round->second.unanswered;
}

void surveys::on(node_index from, workers_killed&& record) {
  if (const auto round = kills_.find(record.token); round != kills_.end()) {
    round->second.count += record.count;
    round->second.unanswered.erase(job_.nodes[from].link);
  }
}

void surveys::finish() {
  for (auto each = surveys_.begin(); each != surveys_.end();) {
    auto& round = each->second;
    round.found.complete = round.unanswered == 0;
    const bool over = round.found.complete || job_.now >= round.due;
    if (over)
      round.then(round.found);
    each = over ? surveys_.erase(each) : std::next(each);
  }
  std::erase_if(kills_, [this](const auto& item) {
    const bool over = std::ranges::none_of(item.second.unanswered, [&](link_id link) {
      return job_.nodes.index_of(link).has_value();
    });
    if (over)
      item.second.then(item.second.count);
    return over;
  });
}

} // namespace troupe::lineage
