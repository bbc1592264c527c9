#pragma once

#include <functional>
#include <memory>

#include <nlohmann/json_fwd.hpp>

#include "config/cluster.hpp"
#include "history/source.hpp"

namespace troupe::dashboard {

/// Serves the page, what the page reads, /metrics and /healthz, on threads of its own. It changes
/// nothing, and costs nothing while nobody asks.
class server {
public:
  /// Gives what `troupe status --json` prints.
  using status_source = std::function<nlohmann::ordered_json()>;

  /// Its token comes from `secret`. `jobs` must outlive it. Throws `error` if it cannot listen.
  server(const config::dashboard& chosen, const std::string& secret, history::source& jobs,
         status_source status);
  ~server();

  /// Where it listens, with a numeric host.
  const config::address& address() const;

private:
  class site;
  std::unique_ptr<site> site_;
};

/// The URL, with its token, of a dashboard at `bound` on a host that the reader knows as `host`.
std::string url_for(const config::address& bound, const std::string& host,
                    const std::string& secret);

} // namespace troupe::dashboard
