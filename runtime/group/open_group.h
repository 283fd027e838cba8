// The module group that a thread is starting. Its stages are called one by one, and wait until it is closed.
#pragma once

#include <memory>
#include <string>

#include "analysis/module_outline.h"
#include "runtime/links.h"

namespace pumice {

class Device;

// A group whose thread ends before it is closed fails.
void begin_group();
// Lets the stages run. Where they break a rule of module groups, it throws, and they fail with the same error.
void end_group();

// Throws where this thread has no open group, or that has a stage on `device` already. `program` is for the message.
std::shared_ptr<Meeting> meeting_for_stage(std::string_view program, const Device& device);
// Gives its number in that meeting. The stage must then be called, or the meeting failed.
int add_stage(std::string name, const Device& device, std::shared_ptr<const ModuleOutline> outline);

// Whether calls of this thread's are waiting for it to call end_group().
bool has_waiting_stages();

}  // namespace pumice
