/// An entity for each customer and each seller. None of this saves, loads or locks anything.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include <troupe/troupe.hpp>

#include "http.hpp"

struct seller {
  long cents = 0;

  void credit(long amount) { cents += amount; }
  long balance() const { return cents; }
};

inline bool charge(const std::string& gateway, const std::string& payment, long cents) {
  const auto path = "/charge/" + payment + '/' + std::to_string(cents);
  return troupe::once([&] { return web::post(gateway, path) == "charged"; });
}

/// Says whether a charge has gone through, and if not has the gateway refuse it from now on.
inline bool settle(const std::string& gateway, const std::string& payment) {
  return web::post(gateway, "/settle/" + payment) == "charged";
}

struct order {
  std::string seller;
  long cents = 0;
  std::chrono::system_clock::time_point placed;
  /// It is open, charging, paid or expired.
  std::string state{};
  bool is_overdue = false;
  int tries = 0;
  troupe::ref<void> expiry{};
  std::vector<troupe::promise<std::string>> payers{};
};

struct customer {
  std::map<std::string, order> orders;
  troupe::channel<std::string> updates;
#ifdef WITH_POINTS
  long points = 0;
#endif

  /// The client chooses `id`, so that it can ask again when it has had no answer.
  std::string place(const std::string& id, const std::string& payee, long cents, long lasts_ms) {
    const auto [it, is_new] =
        orders.try_emplace(id, order{payee, cents, std::chrono::system_clock::now()});
    if (is_new) {
      it->second.expiry =
          self().call_after<&customer::expire>(std::chrono::milliseconds(lasts_ms), id);
      set_state(id, "open");
    }
    return it->second.state;
  }

  /// The customer serves other calls while the gateway takes its time.
  troupe::promise<std::string> pay(const std::string& id, const std::string& gateway) {
    const troupe::promise<std::string> reply;
    const auto found = orders.find(id);
    if (found != orders.end() && found->second.state == "open") {
      ++found->second.tries;
      set_state(id, "charging");
      self().call_when<&customer::charged>(
          troupe::submit<charge>(gateway, payment_for(id), found->second.cents), id, gateway);
    }
    if (found != orders.end() && found->second.state == "charging")
      found->second.payers.push_back(reply);
    else
      reply.set_value(found != orders.end() ? found->second.state : "unknown");
    return reply;
  }

  void charged(const troupe::ref<bool>& outcome, const std::string& id,
               const std::string& gateway) {
    auto& it = orders.at(id);
    try {
      set_state(id, outcome.get() ? "paid" : it.is_overdue ? "expired" : "open");
    } catch (const troupe::error&) {
      // Its worker has died inside the charge, or the gateway has not answered.
      self().call_after<&customer::inquire>(std::chrono::seconds(1), id, gateway);
      return;
    }
    if (it.state == "paid") {
      troupe::cancel(std::exchange(it.expiry, {}));
      troupe::entity<seller>(it.seller).tell<&seller::credit>(it.cents);
#ifdef WITH_POINTS
      points += it.cents / 100;
#endif
    }
    for (const auto& each : std::exchange(it.payers, {}))
      each.set_value(it.state);
  }

  void inquire(const std::string& id, const std::string& gateway) const {
    self().call_when<&customer::charged>(troupe::submit<settle>(gateway, payment_for(id)), id,
                                         gateway);
  }

  void expire(const std::string& id) {
    orders.at(id).is_overdue = true;
    if (orders.at(id).state == "open")
      set_state(id, "expired");
  }

  std::string statement() const {
    std::string lines;
    for (const auto& [id, each] : orders)
      lines += id + ' ' + each.state + ' ' + each.seller + ' ' + std::to_string(each.cents) + ' ' +
               std::to_string(std::chrono::system_clock::to_time_t(each.placed)) + '\n';
    return lines;
  }

  troupe::subscription<std::string> follow() const { return updates.subscribe(); }

  static troupe::actor<customer> self() { return troupe::self<customer>(); }
  std::string payment_for(const std::string& id) const {
    return troupe::this_actor::key() + '.' + id + '.' + std::to_string(orders.at(id).tries);
  }
  void set_state(const std::string& id, const std::string& state) {
    updates.send(id + ' ' + (orders.at(id).state = state) + '\n');
  }
};
