#include "dashboard/server.hpp"

#include <csignal>

#include <fmt/format.h>
#include <httplib.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "core/text.hpp"
#include "dashboard/exchange.hpp"
#include "dashboard/metrics.hpp"
#include "dashboard/views.hpp"
#include "history/story.hpp"
#include "history/timeline.hpp"
#include "net/tcp.hpp"

namespace troupe::dashboard {
namespace {

using namespace std::chrono_literals;
using httplib::Request;
using httplib::Response;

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
/// With a charset, httplib does not compress it, which takes seconds for a megabyte.
constexpr const char* json_text = "application/json; charset=utf-8";

/// It lets its holder look, and does not give the secret away.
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

void refuse(Response& reply, int status, const std::string& why) {
  reply.status = status;
  reply.set_content(why + '\n', plain_text);
}

} // namespace

/// httplib has the whole process ignore SIGPIPE, which is for the user's program to choose.
struct pipe_signal {
  pipe_signal() { ::sigaction(SIGPIPE, nullptr, &before); }
  void restore() const { ::sigaction(SIGPIPE, &before, nullptr); }
  struct sigaction before {};
};

class server::site final : pipe_signal, httplib::Server {
public:
  site(descriptor socket, const std::string& secret, history::source& jobs, status_source status)
      : socket_(std::move(socket)), bound_(net::local_address(socket_.get())),
        token_(config::is_loopback(bound_.host) ? "" : token_from(secret)), jobs_(jobs),
        status_(std::move(status)) {
    restore();
    set_rules();
    add_routes();
    ::fcntl(socket_.get(), F_SETFL, 0);
    // It closes its own copy, once `accept` fails.
    svr_sock_ = ::fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0);
    thread_.run([this] { listen_after_bind(); });
  }

  ~site() override {
    stop_.fire();
    ::shutdown(socket_.get(), SHUT_RDWR);
    thread_.stop();
  }

  const config::address& bound() const { return bound_; }

private:
  /// Its threads come and go with the requests.
  class requests final : public httplib::TaskQueue {
    void enqueue(std::function<void()> job) override { threads_.run(std::move(job)); }
    void shutdown() override { threads_.stop(); }

    thread_pool threads_{{.most_threads = 16, .stack_bytes = 8 * limits::mib}};
  };

  bool process_and_close_socket(socket_t accepted) override {
    exchange caller(descriptor{accepted}, stop_);
    bool closed = false;
    // Each range of a request would be another copy of the reply.
    return process_request(caller, true, closed, [](Request& asked) { asked.ranges.clear(); });
  }

  void set_rules() {
    new_task_queue = [] { return new requests; };
    set_payload_max_length(0);
    set_default_headers(
        {{"Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"},
         {"X-Content-Type-Options", "nosniff"},
         {"Referrer-Policy", "no-referrer"},
         {"Cache-Control", "no-store"}});
    set_pre_routing_handler([this](const Request& asked, Response& reply) {
      return admits(asked, reply) ? HandlerResponse::Unhandled : HandlerResponse::Handled;
    });
    set_exception_handler([](const Request&, Response& reply, const std::exception_ptr& thrown) {
      try {
        std::rethrow_exception(thrown);
      } catch (const error& problem) {
        refuse(reply, 404, problem.what());
      } catch (const std::exception& problem) {
        refuse(reply, 500, problem.what());
      }
    });
  }

  bool is_token(std::string_view text) const {
    return text.size() == token_.size() &&
           CRYPTO_memcmp(text.data(), token_.data(), text.size()) == 0;
  }

  /// Writes the reply if it does not.
  bool admits(const Request& asked, Response& reply) const {
    if (asked.method != "GET" && asked.method != "HEAD")
      return refuse(reply, 405, "the dashboard only reads"), false;
    if (asked.path == "/healthz")
      return true;
    if (token_.empty()) {
      // A foreign page can have its own name lead to loopback, but cannot change this header.
      const auto host = asked.get_header_value("Host");
      const auto named = config::parse_address(host).value_or(
          config::parse_address(host + ":80").value_or(config::address{}));
      if (!config::is_loopback(named.host))
        return refuse(reply, 403, "this dashboard answers only to localhost, by that name"), false;
      return true;
    }
    // Cookies are shared among a host's ports, so each dashboard has a name of its own.
    const auto cookie = fmt::format("troupe_{}=", token_from(token_).substr(0, 8));
    if (is_token(asked.get_param_value("token"))) {
      if (asked.path != "/")
        return true;
      reply.set_header("Set-Cookie", cookie + token_ + "; HttpOnly; SameSite=Lax");
      return reply.set_redirect("./"), false;
    }
    for (const auto& [header, lead] : {std::pair("Cookie", cookie), {"Authorization", "Bearer "}}) {
      const auto text = asked.get_header_value(header);
      if (const auto at = text.find(lead);
          at != std::string::npos && is_token(text.substr(at + lead.size(), token_.size())))
        return true;
    }
    reply.set_header("WWW-Authenticate", "Bearer");
    return refuse(reply, 401, "this needs a token; `troupe dashboard` prints a URL with it"), false;
  }

  void add_routes() {
    for (const auto& [path, type, text] : {std::tuple("/", "text/html; charset=utf-8", page_html),
                                           {"/page.css", "text/css; charset=utf-8", page_css},
                                           {"/page.js", "text/javascript; charset=utf-8", page_js},
                                           {"/healthz", plain_text, "ok\n"}})
      Get(path, [type = type, text = text](const Request&, Response& reply) {
        reply.set_content(text, type);
      });
    Get("/favicon.ico", [](const Request&, Response& reply) { reply.status = 204; });
    Get("/metrics", [this](const Request&, Response& reply) {
      reply.set_content(metrics_text(status(), jobs_), "text/plain; version=0.0.4; charset=utf-8");
    });
    add_view("/api/cluster", [this](const Request&) { return status(); });
    add_view("/api/jobs", [this](const Request&) { return jobs_json(jobs_.jobs()); });
    add_view("/api/job", [this](const Request& asked) {
      const auto last = parse_duration(asked.get_param_value("last"));
      using history::track;
      return job_json(jobs_.read(job_in(asked).id, history::only({track::spans, track::marks})),
                      last.value_or(0ms));
    });
    add_view("/api/explain", [this](const Request& asked) {
      const auto subject = asked.get_param_value("subject");
      const auto told = history::tell(jobs_, job_in(asked), subject);
      return told ? to_json(*told)
                  : throw error("this job knows nothing by the name or id " + quoted_text(subject));
    });
    Get("/api/timeline", [this](const Request& asked, Response& reply) {
      std::string text;
      write_timeline(jobs_.read(job_in(asked).id, {}), [&](auto piece) { text += piece; });
      reply.set_content(text, json_text);
    });
  }

  void add_view(const char* path, std::function<json(const Request&)> view) {
    Get(path, [view = std::move(view)](const Request& asked, Response& reply) {
      reply.set_content(to_text(view(asked)), json_text);
    });
  }

  history::job_entry job_in(const Request& asked) const {
    const auto id = parse_id(asked.get_param_value("job"));
    for (auto& each : jobs_.jobs())
      if (each.id == id)
        return each;
    throw error("there is no such job");
  }

  /// However many look, the nodes are asked at most twice a second.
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
  /// Empty on loopback.
  std::string token_;
  history::source& jobs_;
  status_source status_;
  std::mutex mutex_;
  json last_status_;
  instant status_at_{};
  thread_pool thread_;
};

server::server(const config::dashboard& chosen, const std::string& secret, history::source& jobs,
               status_source status)
    : site_(std::make_unique<site>(socket_for(chosen), secret, jobs, std::move(status))) {}

server::~server() = default;

const config::address& server::address() const { return site_->bound(); }

std::string url_for(const config::address& bound, const std::string& host,
                    const std::string& secret) {
  if (config::is_loopback(bound.host))
    return fmt::format("http://{}/", to_string(bound));
  const bool everywhere = config::nearby(bound).host != bound.host;
  return fmt::format("http://{}/?token={}",
                     to_string(config::address{everywhere ? host : bound.host, bound.port}),
                     token_from(secret));
}

} // namespace troupe::dashboard
