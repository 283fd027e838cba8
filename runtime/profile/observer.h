// Decides for each call whether it is profiled, and for whom: the caller, PUMICE_PROFILE, a capture or a trace.
#pragma once

#include "runtime/executable.h"
#include "runtime/profile/document.h"

namespace pumice {

class ProfileFile;

// One for each executable. Safe on any thread.
class Observer {
 public:
  // With a `directory`, every call adds to a profile that is saved there.
  Observer(ProfiledDevice& device, std::shared_ptr<const Plan> plan, const std::filesystem::path& directory);

  ProfileSubject subject() const { return {plan_, device_.label(), device_.calibration().peak}; }

  // As Executable::execute(), and no different while nobody listens.
  Execution execute(const Executable& executable, std::span<Buffer* const> arguments, std::span<const int64_t> kept,
                    Links links = {}, ProfileListener listener = {}) const;

 private:
  void add_trace(ProfileRequest& request) const;

  ProfiledDevice& device_;
  const std::shared_ptr<const Plan> plan_;
  std::shared_ptr<ProfileFile> file_;
};

// Between these two, each call that this thread makes is profiled. The second waits for the calls, and gives a document
// for each, in order. It ends the capture even where it throws a call's error.
void begin_capture();
std::vector<std::string> end_capture();

}  // namespace pumice
