/// Tasks, objects and actors: the one header that most programs need.
#pragma once

#include <troupe/actor.hpp>
#include <troupe/allocation.hpp>
#include <troupe/async.hpp>
#include <troupe/channel.hpp>
#include <troupe/context.hpp>
#include <troupe/errors.hpp>
#include <troupe/map.hpp>
#include <troupe/once.hpp>
#include <troupe/options.hpp>
#include <troupe/process.hpp>
#include <troupe/progress.hpp>
#include <troupe/promise.hpp>
#include <troupe/ref.hpp>
#include <troupe/runtime.hpp>
#include <troupe/stream.hpp>
#include <troupe/supervisor.hpp>
#include <troupe/task.hpp>
