/// A blocking question to another process, on a connection of its own. `Calls` is the channel that
/// lists the requests which that process takes, each with the type of its `answer`.
#pragma once

#include "net/stream.hpp"

namespace troupe::net {

/// Throws the other end's `error`, or `link_error`. The connection may go on to bring more.
template <class Calls, class Request>
typename Request::answer call(stream& to, const Request& request) {
  std::string bytes;
  codec::append(bytes, Calls::template tag<Request>(), request);
  to.send(bytes);
  if (const auto problem = to.receive<std::string>(); !problem.empty())
    throw error(problem);
  return to.receive<typename Request::answer>();
}

/// Answers one call with what `handler(request)` gives, or with the `error` that it throws.
template <class Calls, class Handler> void serve_call(stream& caller, Handler handler) {
  Calls::read(caller.receive<std::string>(), [&]<class Request>(const Request& request) {
    typename Request::answer result;
    try {
      result = handler(request);
    } catch (const link_error&) {
      throw;
    } catch (const error& problem) {
      return caller.send(std::string(problem.what()));
    }
    caller.send(std::string());
    caller.send(result);
  });
}

} // namespace troupe::net
