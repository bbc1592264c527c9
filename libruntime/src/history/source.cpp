#include "history/source.hpp"

#include <boost/hana/functional/overload.hpp>

#include "history/file.hpp"
#include "net/call.hpp"
#include "protocol/batch.hpp"

namespace troupe::history {
namespace {

struct list_jobs {
  using answer = std::vector<job_entry>;
};

/// The pages follow its answer.
struct read_history {
  using answer = cover;
  object_id job{};
  std::vector<std::uint64_t> from{};
};

using calls = protocol::channel<list_jobs, read_history, protocol::inquire_job>;

excerpt receive_pages(net::stream& from, cover first) {
  excerpt news{std::move(first.about)};
  for (auto left = first.pages; left > 0; --left)
    news.pages.push_back(std::make_shared<const page>(from.receive<page>()));
  return news;
}

class source_client final : public source {
public:
  explicit source_client(dial connect) : connect_(std::move(connect)) {}

  std::vector<job_entry> jobs() override { return net::call<calls>(*connect_(), list_jobs{}); }

  excerpt read(object_id job, const cursor& from) override {
    const auto connection = connect_();
    return receive_pages(
        *connection, net::call<calls>(*connection, read_history{job, {from.begin(), from.end()}}));
  }

  protocol::wait_report inquire(object_id job, const protocol::inquiry& about) override {
    const auto connection = connect_();
    // Longer than the other end waits for a job's tracker.
    connection->patience *= 3;
    return net::call<calls>(*connection, protocol::inquire_job{job, about});
  }

private:
  dial connect_;
};

} // namespace

std::unique_ptr<source> remote_source(dial connect) {
  return std::make_unique<source_client>(std::move(connect));
}

void serve(source& own, net::stream& caller) {
  excerpt news;
  net::serve_call<calls>(
      caller,
      boost::hana::overload(
          [&](list_jobs) { return own.jobs(); },
          [&](const protocol::inquire_job& asked) { return own.inquire(asked.job, asked.about); },
          [&](const read_history& asked) {
            cursor from{};
            std::copy_n(asked.from.begin(), std::min(asked.from.size(), from.size()), from.begin());
            news = own.read(asked.job, from);
            return cover{news.about, news.pages.size()};
          }));
  for (const auto& each : news.pages)
    caller.send(*each);
}

void send_excerpt(net::stream& to, const excerpt& news) {
  to.send(cover{news.about, news.pages.size()});
  for (const auto& each : news.pages)
    to.send(*each);
}

excerpt receive_excerpt(net::stream& from) { return receive_pages(from, from.receive<cover>()); }

} // namespace troupe::history
