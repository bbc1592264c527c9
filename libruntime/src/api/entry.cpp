// Stands in for main, by the linker's --wrap. It has a file to itself, so that a program linked
// without that flag leaves it out, links all the same, and can be told what is missing.
#include "api/changed_globals.hpp"
#include "core/affinity.hpp"
#include "core/functions.hpp"
#include "core/libraries.hpp"
#include "node/host_main.hpp"
#include "node/submitted_driver.hpp"
#include "worker/initialisers.hpp"
#include "worker/worker_main.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" int __real_main(int argc, char** argv, char** environment);

extern "C" int __wrap_main(int argc, char** argv, char** environment) {
  troupe::seal_functions();
  troupe::worker::end_initialisers();
  troupe::worker::serve_if_worker(argc > 0 ? argv[0] : "worker");
  troupe::hold_libraries();
  troupe::node::serve_if_host();
  troupe::node::note_if_submitted();
  troupe::note_given_cores();
  troupe::api::note_globals();
  return __real_main(argc, argv, environment);
}
// NOLINTEND(bugprone-reserved-identifier)
