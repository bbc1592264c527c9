#include "node/job_calls.hpp"

#include "node/head_dialling.hpp"

namespace troupe::node {

net::stream& job_line::open() {
  if (!connection_)
    connection_ = dial_head(dialler_, cluster_, net::purpose::jobs);
  return *connection_;
}

} // namespace troupe::node
