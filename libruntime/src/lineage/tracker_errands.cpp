// Lost objects that an actor made. An actor that serves always starts from its newest checkpoint,
// so what it made before that, or before it ended, is made again by an errand: an incarnation that
// only replays.
#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

/// The step of its actor at which a product was put. A call's result takes none.
std::uint64_t step_of(const object_record& product) {
  return product.maker == no_function ? product.step : 0;
}

} // namespace

void tracker::want_product(object_record& product) {
  auto& object = *find(product.lineage->actor);
  auto& actor = *object.actor;
  // One that is moving first finishes its method, which may be what waits for this.
  const bool ends_soon = actor.leaving && !actor.moving;
  if (actor.phase == actor_phase::gone)
    restart_actor(object);
  else if (actor.phase == actor_phase::down || ends_soon || product.lineage->owed)
    return; // This incarnation or the next sees to it.
  else if (!actor.death && !actor.log.restart_point())
    give_up(product, actor.death_by("has a journal that passed its limit"));
  else
    leave(object, parting::muted);
}

bool tracker::start_errand(object_record& object) {
  auto& actor = *object.actor;
  auto& log = actor.log;
  const auto served = actor.death ? log.past_newest() : log.restart_point().value_or(log.oldest());
  std::optional<replay_plan> plan;
  bool wanted = false;
  for (auto number = log.oldest(); number < served; ++number) {
    for (const auto id : log[number].products) {
      auto* product = find_product(id);
      if (product == nullptr || !product->lost())
        continue;
      const auto from = log.start_for(number);
      const auto step = step_of(*product);
      if (!from || step > actor.next_step || (step != 0 && step <= log[*from].first_step)) {
        give_up(*product, actor.death_by("cannot replay the call that made it"));
        continue;
      }
      // All at once, so that one loss interrupts the actor once.
      plan = {plan ? plan->from : *from, number + 1};
      wanted = wanted || product->rebuilding();
    }
  }
  if (!wanted) {
    actor.errand_setbacks = 0;
    return false;
  }
  actor.replay = {.from = plan->from, .until = plan->until, .segment = plan->from, .errand = true};
  start_incarnation(object);
  return true;
}

void tracker::errand_ended(actor_record& actor, const actor_ended& news, bool asked) {
  const bool by_chance = news.how == ending::node_lost ||
                         (news.how == ending::crashed && news.verdict != blame::culprit &&
                          ++actor.errand_setbacks < 2 * most_coincidences);
  actor.suspect = actor.suspect || actor.errand_setbacks >= most_coincidences;
  if (!asked && !by_chance)
    write_off(actor, actor.next_step, news.cause);
}

void tracker::owe_products(actor_record& actor) {
  const auto& plan = actor.replay;
  for (auto number = actor.log.oldest(); number < actor.log.past_newest(); ++number)
    for (const auto id : actor.log[number].products)
      if (auto* product = find_product(id))
        product->lineage->owed = product->lost() && number >= plan.from && number < plan.until;
}

void tracker::write_off(actor_record& actor, std::uint64_t until, const failure& why) {
  actor.owing = false;
  for (const auto& part : actor.log) {
    for (const auto id : part.products) {
      auto* product = find_product(id);
      if (product == nullptr || !product->lineage->owed)
        continue;
      if (step_of(*product) <= until)
        give_up(*product, why);
      else
        actor.owing = true;
    }
  }
}

} // namespace troupe::lineage
