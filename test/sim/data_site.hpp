#pragma once

#include "data/workshop.hpp"
#include "sim/services.hpp"

namespace sim {

/// A process that is a data worker or a reader. A worker's `door` is its place in `workers`.
class data_site final : public troupe::data::site {
public:
  data_site(std::string name, host& machine, cluster& around,
            const std::vector<data_site*>& workers)
      : here(std::move(name), machine, around), workers_(workers) {}

  service_client<protocol::ds::to_dispatcher> here;
  troupe::data::workshop* shop = nullptr;

  std::unique_ptr<troupe::data::line> dial(const troupe::data::worker_info& worker, bool) override;

private:
  void post(std::function<void(session&)> deed) override { here.post_now(std::move(deed)); }

  const std::vector<data_site*>& workers_;
};

} // namespace sim
