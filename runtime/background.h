#pragma once

#include <functional>

namespace pumice {

// Runs jobs in order on one thread. A job must not throw.
void run_in_background(std::function<void()> job);

// For a process that is about to exit: waits for the job that is running, and drops the rest. It is an exit handler
// too.
void stop_background_jobs();

}  // namespace pumice
