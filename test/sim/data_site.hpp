#pragma once

#include "data/data_worker.hpp"
#include "sim/services.hpp"

namespace sim {

/// A process that is a data worker or a reader. A worker's `listener` is its place in `workers`.
class data_site final : public troupe::data::site {
public:
  data_site(std::string name, host& machine, cluster& around,
            const std::vector<data_site*>& workers)
      : here(std::move(name), machine, around), workers_(workers) {}

  service_client<protocol::ds::to_dispatcher> here;
  troupe::data::data_worker* shop = nullptr;

  std::unique_ptr<troupe::data::connection> dial(const troupe::data::worker_info& worker, bool,
                                                 const std::atomic<bool>&) override;

private:
  void post(command next) override {
    here.post_now([next = std::move(next)](auto& own) { own.carry_out(next); });
  }

  const std::vector<data_site*>& workers_;
};

} // namespace sim
