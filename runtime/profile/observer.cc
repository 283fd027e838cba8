#include "runtime/profile/observer.h"

#include <optional>
#include <utility>

#include "runtime/profile/profile_file.h"
#include "runtime/profile/trace.h"

namespace pumice {
namespace {

struct CapturedCall {
  ProfileSubject subject;
  std::shared_ptr<Counters> counters;
  Event done;
};

thread_local std::optional<std::vector<CapturedCall>> capture;

}  // namespace

Observer::Observer(ProfiledDevice& device, std::shared_ptr<const Plan> plan, const std::filesystem::path& directory)
    : device_(device), plan_(std::move(plan)) {
  if (directory.empty()) return;
  prepare_profile_directory(directory);
  file_ = std::make_shared<ProfileFile>(directory, subject());
}

Execution Observer::execute(const Executable& executable, std::span<Buffer* const> arguments,
                            std::span<const int64_t> kept, Links links, ProfileListener listener) const {
  ProfileRequest request;
  if (listener) request.listeners.push_back(std::move(listener));
  if (file_) request.listeners.emplace_back([file = file_](const CallProfile& call) { file->add(call.counters); });
  const auto captured = capture ? std::make_shared<Counters>() : nullptr;
  if (captured) request.listeners.emplace_back([captured](const CallProfile& call) { *captured = call.counters; });
  if (!request.listeners.empty()) request.timestamp_cost = device_.calibration().timestamp_cost;
  add_trace(request);  // Which shows times as they were, and so needs no calibration.
  if (request.listeners.empty()) return executable.execute(arguments, kept, nullptr, std::move(links));

  Execution execution =
      executable.execute(arguments, kept, std::make_shared<const ProfileRequest>(std::move(request)), std::move(links));
  if (captured) capture->push_back({subject(), captured, execution.done});
  return execution;
}

void Observer::add_trace(ProfileRequest& request) const {
  const std::shared_ptr<Trace> trace = Trace::active();
  if (!trace) return;
  if (!device_.has_timestamps()) {
    return trace->warn(fmt::format("{} has no timestamps, so its kernels are not shown.", device_.label().name));
  }
  request.max_launches = trace->room();
  request.listeners.emplace_back(
      [trace, label = device_.label(), plan = plan_](const CallProfile& call) { trace->add(label, plan, call); });
}

void begin_capture() {
  if (capture) fail(Code::kFailedPrecondition, "this thread is capturing profiles already");
  capture.emplace();
}

std::vector<std::string> end_capture() {
  const std::optional<std::vector<CapturedCall>> calls = std::exchange(capture, std::nullopt);
  if (!calls) fail(Code::kFailedPrecondition, "this thread is not capturing profiles");
  std::vector<std::string> documents;
  for (const CapturedCall& call : *calls) {
    if (const Outcome& failure = call.done.wait()) throw *failure;
    documents.push_back(profile_document(call.subject, *call.counters));
  }
  return documents;
}

}  // namespace pumice
