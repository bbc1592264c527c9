#include "dashboard/server.hpp"

#include <map>

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <poll.h>
#include <sys/socket.h>

#include "core/text.hpp"
#include "dashboard/exchange.hpp"
#include "dashboard/metrics.hpp"
#include "dashboard/views.hpp"
#include "history/timeline.hpp"
#include "history/trace.hpp"
#include "net/tcp.hpp"

namespace troupe::dashboard {
namespace {

using namespace std::chrono_literals;

constexpr const char* page_html =
#include "page_html.inc"
    ;
constexpr const char* page_css =
#include "page_css.inc"
    ;
constexpr const char* page_js =
#include "page_js.inc"
    ;

constexpr std::uint16_t usual_port = 7100;
constexpr const char* plain_text = "text/plain; charset=utf-8";
constexpr const char* json_text = "application/json; charset=utf-8";

/// The token lets its holder read the dashboard, and does not give the secret away.
std::string token_from(const std::string& secret) {
  constexpr std::string_view use = "troupe dashboard";
  std::array<unsigned char, EVP_MAX_MD_SIZE> sum{};
  HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
       reinterpret_cast<const unsigned char*>(use.data()), use.size(), sum.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(sum.begin(), sum.begin() + 16, ""));
}

descriptor socket_for(const config::dashboard& chosen) try {
  return net::listen_on(chosen.where.value_or(config::address{"127.0.0.1", usual_port}));
} catch (const error& problem) {
  if (chosen.where)
    throw error(std::string("the dashboard ") + problem.what());
  return net::listen_on({"127.0.0.1", 0});
}

reply refusal(unsigned status, const std::string& why) { return {status, plain_text, why + '\n'}; }

/// A foreign page can have its own name lead to loopback, but cannot change this header.
bool names_loopback(const request& asked) {
  const auto host = asked.header("host");
  return config::is_loopback(
      config::parse_address(host)
          .value_or(config::parse_address(host + ":80").value_or(config::address{}))
          .host);
}

} // namespace

class server::site {
public:
  site(descriptor socket, const std::string& secret, history::source& jobs, status_source status)
      : socket_(std::move(socket)), bound_(net::local_address(socket_.get())),
        token_(token_from(secret)), jobs_(jobs), status_(std::move(status)) {
    add_routes();
    listening_.run([this] { accept_all(); });
  }
  ~site() { stop_.fire(); }

  const config::address& bound() const { return bound_; }

private:
  void accept_all() try {
    for (;;) {
      stop_.wait(socket_.get(), POLLIN, steady_clock::now() + 1h);
      const auto caller =
          std::make_shared<descriptor>(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (*caller)
        answering_.run([this, caller] {
          exchange(caller->get(), stop_, [this](const request& asked) { return answer(asked); });
        });
      else if (errno == EMFILE || errno == ENFILE)
        stop_.wait(-1, 0, steady_clock::now() + 100ms);
    }
  } catch (const net::link_error&) {
    return; // Interrupted.
  }

  reply answer(const request& asked) const {
    auto made = route(asked);
    made.headers.insert(
        {{"Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"},
         {"X-Content-Type-Options", "nosniff"},
         {"Referrer-Policy", "no-referrer"},
         {"Cache-Control", "no-store"}});
    return made;
  }

  reply route(const request& asked) const try {
    if (asked.method != "GET" && asked.method != "HEAD")
      return refusal(405, "the dashboard only reads");
    if (auto instead = check_access(asked))
      return std::move(*instead);
    const auto found = routes_.find(asked.path);
    return found != routes_.end() ? found->second(asked) : refusal(404, "there is no such page");
  } catch (const error& problem) {
    return refusal(404, problem.what());
  } catch (const std::exception& problem) {
    return refusal(500, problem.what());
  }

  bool is_token(std::string_view text) const {
    return text.size() == token_.size() &&
           CRYPTO_memcmp(text.data(), token_.data(), text.size()) == 0;
  }

  /// Nothing if the request may have its page.
  std::optional<reply> check_access(const request& asked) const {
    if (asked.path == "/healthz")
      return std::nullopt;
    // Cookies are shared among a host's ports, so each dashboard has a name of its own.
    const auto cookie = fmt::format("troupe_{}=", token_from(token_).substr(0, 8));
    if (is_token(asked.parameter("token"))) {
      if (asked.path != "/")
        return std::nullopt;
      return reply{
          302,
          plain_text,
          "",
          {{"Set-Cookie", cookie + token_ + "; HttpOnly; SameSite=Lax"}, {"Location", "./"}}};
    }
    for (const auto& [header, lead] : {std::pair("cookie", cookie), {"authorization", "Bearer "}}) {
      const auto text = asked.header(header);
      if (const auto at = text.find(lead);
          at != std::string::npos && is_token(text.substr(at + lead.size(), token_.size())))
        return std::nullopt;
    }
    if (asked.path == "/metrics" && config::is_loopback(bound_.host) && names_loopback(asked))
      return std::nullopt;
    auto refused = refusal(401, "this needs a token; `troupe dashboard` prints a URL with it");
    refused.headers.emplace("WWW-Authenticate", "Bearer");
    return refused;
  }

  void add_routes() {
    for (const auto& [path, type, text] : {std::tuple("/", "text/html; charset=utf-8", page_html),
                                           {"/page.css", "text/css; charset=utf-8", page_css},
                                           {"/page.js", "text/javascript; charset=utf-8", page_js},
                                           {"/healthz", plain_text, "ok\n"}})
      routes_[path] = [type = type, text = text](const request&) { return reply{200, type, text}; };
    routes_["/favicon.ico"] = [](const request&) { return reply{204, plain_text, ""}; };
    routes_["/metrics"] = [this](const request&) {
      return reply{200, "text/plain; version=0.0.4; charset=utf-8", metrics_text(status(), jobs_)};
    };
    add_view("/api/cluster", [this](const request&) { return status(); });
    add_view("/api/jobs", [this](const request&) { return jobs_json(jobs_.jobs()); });
    add_view("/api/job", [this](const request& asked) {
      const auto last = parse_duration(asked.parameter("last"));
      using history::track;
      return job_json(jobs_.read(job_in(asked).id, history::only({track::spans, track::marks})),
                      last.value_or(0ms));
    });
    add_view("/api/explain", [this](const request& asked) {
      const auto subject = asked.parameter("subject");
      const auto told = history::tell(jobs_, job_in(asked), subject);
      return told ? to_json(*told)
                  : throw error("this job knows nothing by the name or id " + quoted_text(subject));
    });
    routes_["/api/timeline"] = [this](const request& asked) {
      reply made{200, json_text, ""};
      write_timeline(jobs_.read(job_in(asked).id, {}), [&](auto piece) { made.body += piece; });
      return made;
    };
  }

  void add_view(const char* path, std::function<json(const request&)> view) {
    routes_[path] = [view = std::move(view)](const request& asked) {
      return reply{200, json_text, to_text(view(asked))};
    };
  }

  history::job_entry job_in(const request& asked) const {
    const auto id = parse_id(asked.parameter("job"));
    for (auto& each : jobs_.jobs())
      if (each.id == id)
        return each;
    throw error("there is no such job");
  }

  /// However many clients there are, the nodes are asked at most twice a second.
  json status() {
    const std::lock_guard lock(mutex_);
    if (last_status_.is_null() || steady_clock::now() - status_at_ > 500ms) {
      last_status_ = status_();
      status_at_ = steady_clock::now();
    }
    return last_status_;
  }

  descriptor socket_;
  net::interrupter stop_;
  config::address bound_;
  std::string token_;
  history::source& jobs_;
  status_source status_;
  std::mutex mutex_;
  json last_status_;
  instant status_at_{};
  std::map<std::string, std::function<reply(const request&)>> routes_;
  thread_pool answering_{{.most_threads = 16, .stack_bytes = 8 * limits::mib}};
  thread_pool listening_;
};

server::server(const config::dashboard& chosen, const std::string& secret, history::source& jobs,
               status_source status)
    : site_(std::make_unique<site>(socket_for(chosen), secret, jobs, std::move(status))) {}

server::~server() = default;

const config::address& server::address() const { return site_->bound(); }

std::string url_for(const config::address& bound, const std::string& host,
                    const std::string& secret) {
  const bool everywhere = config::nearby(bound).host != bound.host;
  return fmt::format("http://{}/?token={}",
                     to_string(config::address{everywhere ? host : bound.host, bound.port}),
                     token_from(secret));
}

} // namespace troupe::dashboard
