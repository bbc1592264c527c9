#include "scheduler/lender.hpp"

namespace troupe::scheduler {

using namespace protocol;
using store::result_slot;

namespace {

constexpr std::size_t most_dependants = 64;

/// Whether its result has dependants here, and is no mere link of a chain, which needs no help.
bool joins_a_graph(const job& owner, const task& maker) {
  const auto* result = owner.entries.find(maker.spec.id);
  if (result == nullptr || result->waiting.size() != 1)
    return result != nullptr && !result->waiting.empty();
  const auto* dependant = owner.tasks.find(result->waiting.front());
  return dependant != nullptr && dependant->missing > 1;
}

} // namespace

bool lender::wants_slot(const client& worker, const task& ready) const {
  const auto& owner = *worker.owner;
  // With work to spare, no worker need wait for a dependant.
  const auto is_short = [this](const ready_queue& queue) {
    return std::cmp_less(queue.size(), node_.self.total.cpus);
  };
  return worker.has_brief_tasks() && ready.missing == 0 && ready.is_plain() &&
         std::ranges::all_of(owner.queues, is_short) && joins_a_graph(owner, ready);
}

bool lender::give_slot(job& owner, task& maker) {
  const auto* result = owner.entries.find(maker.spec.id);
  if (result == nullptr || result->waiting.empty() || result->waiting.size() > most_dependants)
    return false;
  auto& plan = owner.plan;
  auto page = plan.page.lock();
  if (!page || plan.page_used == result_slot::page_bytes) {
    page = node_.store.allocate_if_roomy(result_slot::page_bytes);
    char* const memory = page ? node_.outside.commit(*page) : nullptr;
    if (memory == nullptr)
      return false;
    std::tie(plan.page, plan.page_memory, plan.page_used) = std::tuple(page, memory, 0);
  }
  auto& post = *(maker.post = std::make_unique<posting>());
  post.address = page->address + plan.page_used;
  post.slot = std::construct_at(reinterpret_cast<result_slot*>(plan.page_memory + plan.page_used));
  post.page = std::move(page);
  plan.page_used += sizeof(result_slot);
  if (plan.posters.contains(maker.spec.function))
    plan.candidates.insert(plan.candidates.end(), result->waiting.begin(), result->waiting.end());
  return true;
}

store::block_ptr lender::block_of(job& owner, object_id id, const value& contents) {
  auto block = node_.store.find(id, contents.digest);
  if (!block || block->size != contents.stored_size)
    return nullptr;
  node_.note_read(&owner, id);
  return block;
}

std::shared_ptr<const task_loan> lender::lend(client& worker, task& chosen,
                                              std::optional<std::uint64_t> planned_start) {
  auto& owner = *worker.owner;
  if (worker.lease.use != worker_use::shared_tasks)
    return nullptr;
  if (!planned_start && wants_slot(worker, chosen))
    give_slot(owner, chosen);
  if (!chosen.post && std::ranges::none_of(chosen.inputs, is_stored))
    return nullptr;
  const auto loan = make_pooled<task_loan>();
  auto& lent = worker.loans[chosen.spec.id];
  loan->inputs.resize(chosen.inputs.size());
  for (std::size_t i = 0; i < chosen.inputs.size(); ++i) {
    const auto id = chosen.spec.inputs[i];
    if (planned_start && !chosen.inputs[i]) {
      const auto& awaited = *owner.tasks.at(id).post;
      loan->inputs[i] = awaited.address;
      lent.push_back(awaited.page);
    } else if (is_stored(chosen.inputs[i])) {
      if (auto block = block_of(owner, id, *chosen.inputs[i]))
        loan->inputs[i] = lent.emplace_back(std::move(block))->address;
    }
  }
  if (auto* const own = chosen.post.get()) {
    const auto soonest = worker.early_tasks > 0 ? worker.planned_end : owner.plan.now;
    worker.planned_end = own->planned_end = planned_start.value_or(soonest) + graph_plan::task_time;
    own->is_early = planned_start.has_value();
    worker.early_tasks += own->is_early ? 1 : 0;
    loan->slot = own->address;
    lent.push_back(own->page);
  }
  return loan;
}

void lender::lend_to_followers(client& worker, const done& made) {
  auto& owner = *worker.owner;
  const auto* result = owner.entries.find(made.id);
  const auto written = worker.pins.find(made.block);
  if (result == nullptr || written == worker.pins.end())
    return;
  for (const auto id : result->waiting) {
    if (const auto* next = owner.tasks.find(id); next != nullptr && next->is_with(worker.link)) {
      worker.loans[id].push_back(written->second);
      node_.note_read(&owner, made.id);
    }
  }
}

void lender::take_back(client& worker, task& leaving) {
  auto& plan = worker.owner->plan;
  if (const auto own = std::move(leaving.post)) {
    const bool has_posted = own->is_posted();
    if (has_posted) {
      plan.posters.insert(leaving.spec.function);
    } else {
      plan.posters.erase(leaving.spec.function);
      own->slot->withhold();
    }
    plan.now = std::max(plan.now, own->planned_end);
    if (own->is_early) {
      invariant(worker.early_tasks-- > 0, "a worker counts its early tasks");
      plan.lookahead = has_posted ? plan.lookahead + 1 : graph_plan::least_lookahead;
    }
  }
  const auto lent = worker.loans.empty() ? worker.loans.end() : worker.loans.find(leaving.spec.id);
  if (lent == worker.loans.end())
    return;
  if (leaving.abort_cause)
    std::ranges::move(lent->second, std::back_inserter(worker.overdue_loans));
  worker.loans.erase(lent);
}

} // namespace troupe::scheduler
