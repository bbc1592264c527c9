# Shows that the simulator's checks can fail. Each of these is the simulator with one file of the
# product changed, and its test passes when that is caught by one of the seeds which the true product
# passes in seeds_test.cpp.
function(plant_bug name file right wrong)
  set(original ${PROJECT_SOURCE_DIR}/libruntime/src/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  file(READ ${original} text)
  string(FIND "${text}" "${right}" place)
  if(place EQUAL -1)
    message(FATAL_ERROR "the bug ${name} replaces `${right}`, which is no longer in ${file}")
  endif()
  string(REPLACE "${right}" "${wrong}" text "${text}")
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "@text@" @ONLY)
  add_executable(simulate_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_compile_options(simulate_${name} PRIVATE -O0 -w)
  target_link_libraries(simulate_${name} PRIVATE simulator)
  set_target_properties(simulate_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME sim.planted.${name} COMMAND simulate_${name} --seeds 3000 --jobs 1 --failures 1)
  set_tests_properties(sim.planted.${name} PROPERTIES PASS_REGULAR_EXPRESSION "seed [0-9]+: " TIMEOUT 600)
endfunction()

plant_bug(no_deduplication lineage/tracker_steps.cpp "if (before)" "if (false)")
plant_bug(no_fencing scheduler/scheduler_jobs.cpp "if (link != link_id::self)" "if (false)")
plant_bug(log_cut_early lineage/tracker_logs.cpp "if (wanted)" "if (false)")
plant_bug(hold_dropped_early worker/invocation.cpp
  "made.handles = std::move(result.handles)" "result.handles.clear()")
plant_bug(calls_overtake lineage/tracker_calls.cpp " || actor.held.contains(task.spec.parent)" "")
plant_bug(answers_forgotten worker/client_steps.cpp "if (taken.repeats && !taken.muted)" "if (false)")
plant_bug(started_twice lineage/tracker_tasks.cpp "(retries == 0 || guilty)" "guilty")
plant_bug(retry_never_sent lineage/tracker_nodes.cpp "answer_late_locates(false)" "")
plant_bug(dead_workers_holds_kept scheduler/scheduler_workers.cpp "release_all(*worker)" "")
plant_bug(acknowledged_unstored head/office.cpp "writing_ = true;"
  "writing_ = true; for (auto& [link, news] : storing_->news) outside_.tell(link, news);")
plant_bug(receipts_not_loaded head/registry_actors.cpp "case entry_kind::receipt:" "case entry_kind::receipt: return;")
plant_bug(drain_leaves_objects lineage/tracker_drains.cpp "left.objects = sole_copies.size();" "sole_copies.clear();")
plant_bug(share_not_checked scheduler/scheduler_shares.cpp "earlier || (" "true || (")
plant_bug(insert_repeated coordination/desk.cpp "store(receipt_row(client, call.number), pack(next));" "")
