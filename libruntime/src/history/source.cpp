#include "history/source.hpp"

#include "history/file.hpp"

namespace troupe::history {
namespace {

enum class wanted : std::uint8_t { jobs, parcel, account };

/// Answered by a string, which is empty or an error, and then by what was wanted.
struct reader_request {
  wanted what = wanted::jobs;
  object_id job{};
  std::vector<std::uint64_t> from{};
  protocol::inquiry about{};
};

class far_source final : public source {
public:
  explicit far_source(dial connect) : connect_(std::move(connect)) {}

  std::vector<job_entry> jobs() override { return ask({})->receive<std::vector<job_entry>>(); }

  parcel read(object_id job, const cursor& from) override {
    return receive_parcel(*ask({wanted::parcel, job, {from.begin(), from.end()}}));
  }

  protocol::account inquire(object_id job, const protocol::inquiry& about) override {
    return ask({wanted::account, job, {}, about})->receive<protocol::account>();
  }

private:
  std::unique_ptr<net::stream> ask(const reader_request& request) const {
    auto connection = connect_();
    // Longer than the other end waits for a job's home.
    if (request.what == wanted::account)
      connection->patience *= 3;
    connection->send(request);
    if (const auto problem = connection->receive<std::string>(); !problem.empty())
      throw error(problem);
    return connection;
  }

  dial connect_;
};

} // namespace

std::unique_ptr<source> remote_source(dial connect) {
  return std::make_unique<far_source>(std::move(connect));
}

void serve(source& own, net::stream& caller) {
  const auto request = caller.receive<reader_request>();
  cursor from{};
  std::copy_n(request.from.begin(), std::min(request.from.size(), from.size()), from.begin());
  std::function<void()> reply;
  try {
    if (request.what == wanted::parcel)
      reply = [&caller, news = own.read(request.job, from)] { send_parcel(caller, news); };
    else if (request.what == wanted::account)
      reply = [&caller, news = own.inquire(request.job, request.about)] { caller.send(news); };
    else
      reply = [&caller, news = own.jobs()] { caller.send(news); };
  } catch (const error& problem) {
    return caller.send(std::string(problem.what()));
  }
  caller.send(std::string());
  reply();
}

void send_parcel(net::stream& to, const parcel& news) {
  to.send(cover{news.about, news.pages.size()});
  for (const auto& each : news.pages)
    to.send(*each);
}

parcel receive_parcel(net::stream& from) {
  auto first = from.receive<cover>();
  parcel news{std::move(first.about)};
  for (auto left = first.pages; left > 0; --left)
    news.pages.push_back(std::make_shared<const page>(from.receive<page>()));
  return news;
}

} // namespace troupe::history
