#include "base/task_scope.h"

#include <utility>

namespace slipway {
namespace {

thread_local const TaskScope* innermost_scope = nullptr;

}  // namespace

TaskScope::TaskScope(std::stop_token stop, Log log)
    : stop_{std::move(stop)}, log_{std::move(log)}, outer_{std::exchange(innermost_scope, this)} {}

TaskScope::~TaskScope() { innermost_scope = outer_; }

const TaskScope* TaskScope::current() { return innermost_scope; }

}  // namespace slipway
