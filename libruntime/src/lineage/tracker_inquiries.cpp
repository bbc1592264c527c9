// Questions from outside the job, for which the home has to ask its nodes.
#include <algorithm>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

/// A stopped worker or node must not keep the answer from whoever is looking for it.
constexpr std::chrono::seconds longest_survey{1};

} // namespace

void tracker::on(node_index from, inquiry&& record) {
  history_.publish();
  survey_nodes([this, link = nodes_[from].link, about = std::move(record)](const findings& found) {
    if (const auto node = nodes_.index_of(link))
      nodes_[*node].out.add(account_of(about, found));
  });
}

void tracker::survey_nodes(std::function<void(const findings&)> then) {
  auto& round = surveys_[++last_round_] = {std::move(then), now_ + longest_survey};
  for (auto& node : nodes_.all()) {
    if (node.alive) {
      node.out.add(survey{last_round_});
      ++round.unanswered;
    }
  }
}

void tracker::on(node_index from, node_activity&& record) {
  if (const auto round = surveys_.find(record.token); round != surveys_.end()) {
    round->second.found.queues[from] = std::move(record.queues);
    round->second.unanswered += record.clients;
    if (--round->second.unanswered == 0)
      end_surveys();
  }
}

void tracker::on(node_index, client_activity&& record) {
  const auto round = surveys_.find(record.token);
  if (round == surveys_.end())
    return;
  for (auto& each : record.started) {
    const auto [known, fresh] = round->second.found.started.try_emplace(each.id, each);
    // The driver may wait on several threads.
    if (auto& awaits = known->second.awaits; !fresh)
      awaits.insert(awaits.end(), each.awaits.begin(), each.awaits.end());
  }
  if (--round->second.unanswered == 0)
    end_surveys();
}

void tracker::end_surveys() {
  for (auto each = surveys_.begin(); each != surveys_.end();) {
    auto& round = each->second;
    round.found.complete = round.unanswered == 0;
    if (!round.found.complete && now_ < round.due) {
      ++each;
      continue;
    }
    propagate();
    round.then(round.found);
    each = surveys_.erase(each);
  }
}

void tracker::kill_workers(const asker& by, object_id id) {
  // Only a worker knows whether it has started a task, or has it in its queue.
  survey_nodes([this, by, id](const findings& found) {
    if (id == object_id{})
      return order_kills(by, id);
    const auto* object = find(id);
    if (object == nullptr || (object->actor ? object->actor->death != nullptr : !object->task) ||
        (object->task && is_detached(object->task->spec.actor)))
      return reply(by, kill_result{});
    if (object->actor ? object->task || object->actor->phase != actor_phase::serving
                      : !found.started.contains(id))
      return reply(by, kill_result{.too_early = true});
    const bool of_call = !object->actor && is_call(object->task->spec.kind);
    order_kills(by, of_call ? object->task->spec.actor : id);
  });
}

void tracker::order_kills(const asker& by, object_id id, bool dismisses) {
  auto& round = kills_[++last_round_] = {by, id != object_id{}, {}, 0, dismisses};
  for (auto& node : nodes_.all()) {
    if (node.alive) {
      node.out.add(kill_order{last_round_, id, dismisses});
      round.nodes.insert(node.link);
    }
  }
}

void tracker::on(node_index from, workers_killed&& record) {
  if (const auto round = kills_.find(record.token); round != kills_.end()) {
    round->second.count += record.count;
    round->second.nodes.erase(nodes_[from].link);
    end_kills();
  }
}

void tracker::end_kills() {
  std::erase_if(kills_, [this](auto& item) {
    const kill_round& round = item.second;
    const auto lives = [this](link_id link) { return nodes_.index_of(link).has_value(); };
    if (std::any_of(round.nodes.begin(), round.nodes.end(), lives))
      return false;
    if (round.dismisses)
      finish_closing(round.by);
    else
      reply(round.by, kill_result{round.count, round.has_target && round.count == 0});
    return true;
  });
}

} // namespace troupe::lineage
