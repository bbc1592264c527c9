#include "lineage/records/stored_forms.hpp"

#include <boost/test/unit_test.hpp>

#include "lineage/records/call_log.hpp"
#include "node/submission_store.hpp"
#include "worker/pieces.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;

namespace {

template <class T> std::shared_ptr<const T> some(T value = {}) {
  return std::make_shared<T>(std::move(value));
}

} // namespace

BOOST_AUTO_TEST_SUITE(stored_forms_test)

// A change here needs a new version of `jobs_table`, and a migration.
BOOST_AUTO_TEST_CASE(version_1_of_the_table_of_jobs_has_these_bytes) {
  const auto result = some<value>({.bytes = "result", .contains = {{3, 4}}});
  const task_spec spec{.id = {1, 2},
                       .settings = some<task_settings>(),
                       .arguments = "arguments",
                       .terms = some<task_terms>()};
  const stored_work work{.spec = spec, .serial = 5, .steps = some<stored_journal>(), .due = 6};
  const stored_object object{
      .id = {1, 2},
      .contents = result,
      .lineage = some<stored_lineage>(),
      .task = some(work),
      .actor = some<stored_actor>({.origin = spec, .log = {{.checkpoint = result}}}),
      .supervisor = some<stored_supervisor>(),
      .stream = some<stored_stream>({.elements = {.contained = {{7}}}})};
  const stored_job job{.last_step = 8, .start_steps = {{}}, .events = {{9}}, .gangs = {{}}};
  std::string bytes;
  codec::append(bytes, object, job, stored_recipe{work}, journal::entry{1, 2, result},
                logged_call{.values = {result}, .readings = {{}}}, event_logged{}, failure{},
                storage::job_header{}, node::submission{}, node::printed{});
  BOOST_TEST(worker::digest_of(bytes) == 7963237197635128561U);
}

BOOST_AUTO_TEST_SUITE_END()
